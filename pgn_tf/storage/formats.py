"""The version of each stored format, and the migrations that bring an older one up to date.

A reader passes the parsed JSON to `upgrade` before it validates anything, since a later version may have other fields.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from pgn_tf.errors import InputError

Fields = dict[str, Any]


class Format(NamedTuple):
    migrations: tuple[Callable[[Fields], Fields], ...]  # from version 1 to 2, from 2 to 3, and so on

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def upgrade(self, fields: Fields, what: str) -> Fields:
        """`fields` as the current version would have written them. `what` names their owner in an error."""
        found = fields["format_version"]
        if found > self.version:
            raise InputError(
                f"{what} has format version {found}, and this pgn_tf reads up to {self.version}. Upgrade pgn_tf."
            )
        for migration in self.migrations[found - 1 :]:
            fields = migration(fields)
        return fields | {"format_version": self.version}


def _with_safeguards(settings: Fields) -> Fields:
    """Version 1 had no safeguards and no quick stop. Its models get both, except for the published model of 2017."""
    unchanged = {"allow_new_names": False, "rank_passages": False, "sentences": "free"}
    unchanged |= {"pretrained": None, "pretrained_layers": None}
    is_published = settings["wiring"] == "see2017"
    return settings | unchanged | {"safeguards": not is_published, "exact_search": is_published}


def _model_to_2(fields: Fields) -> Fields:
    """Words are now looked up with their accents decomposed, and each says whether it is a name.

    The corpus is gone, so a word counts as a name if its usual spelling has a capital.
    """
    vocabulary, folded = fields["vocabulary"], fields["model"]["fold_case"]
    rows = [line.split("\t") for line in vocabulary["entries"].split("\n") if line]
    lines = [
        f"{flags}{spelling != spelling.lower():d}\t{unicodedata.normalize('NFD', word) if folded else word}\t{spelling}"
        for flags, word, spelling in rows
    ]
    # The words that summaries use most come first, and few of those are names.
    commonest = [spelling for *_, spelling in rows if re.fullmatch("[A-Za-z]{4,}", spelling)][:30]
    title_case = vocabulary["sentence_case"] and sum(word[0].isupper() for word in commonest) > 0.7 * len(commonest)
    return fields | {
        "vocabulary": vocabulary | {"entries": "\n".join(lines), "title_case": title_case},
        "model": _with_safeguards(fields["model"]),
        "calibration": None,
        "columns": {},
        "ranker": None,
        "pretrained": None,
    }


def _run_to_2(fields: Fields) -> Fields:
    return fields | {"settings": _with_safeguards(fields["settings"]), "fewest_held_out": 0}


def _export_to_2(fields: Fields) -> Fields:
    """An export's graph cannot change, so its description says that it has no safeguards."""
    return fields | {
        "model": fields["model"] | {"safeguards": False, "exact_search": True},
        "calibrated": False,
        "columns": {},
    }


MODEL = Format((_model_to_2,))  # the config inside a .keras file
RUN = Format((_run_to_2,))  # a run folder's config.json
EXPORT = Format((_export_to_2,))  # an export's description.json
