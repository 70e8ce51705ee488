"""`inspect` and `convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pgn_tf.cli.options import Data, Dev, Given, Json, with_flags
from pgn_tf.cli.terminal import say
from pgn_tf.config import ModelConfig, Splitting
from pgn_tf.data.corpus import ReadOptions, read_pairs, read_records
from pgn_tf.data.writers import json_line
from pgn_tf.errors import InputError
from pgn_tf.storage.files import atomic, refuse_to_overwrite


@with_flags(reading=ReadOptions)
def inspect(
    data: Data,
    reading: Given,
    dev: Dev = None,
    splitting: Annotated[Splitting, typer.Option(help=ModelConfig.model_fields["splitting"].description)] = "words",
    as_json: Json = False,
) -> None:
    """Show a corpus's size, lengths, unknown words and how much of its summaries can be copied."""
    pairs, dev_pairs = read_pairs(data, **reading), read_pairs(dev, **reading) if dev else None
    from pgn_tf.planning import inspection

    report = inspection.inspect(pairs, dev_pairs, splitting=splitting)
    if as_json:
        print(json_line(report))
    else:
        print("\n".join(f"{name.replace('_', ' '):25}{_readable(value)}" for name, value in report.items()))
        for side, text in pairs[0]._asdict().items():  # This shows whether the right columns were chosen.
            print(f"{f'first {side}':25}{text[:50]!r}{'...' * (len(text) > 50)}")


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in value.items()) or "none"
    return f"{value:,}"


@with_flags(reading=ReadOptions)
def convert(data: Data, out: Annotated[Path, typer.Option(help="The .jsonl file to write.")], reading: Given) -> None:
    """Write any corpus as JSON Lines of source and target, with its text unchanged."""
    if out.suffix != ".jsonl":
        raise InputError(f"--out must end in .jsonl, not {out.name}.")
    records = read_records(data, need_target=True, **reading)
    refuse_to_overwrite(out, records.files)
    count = 0
    with atomic(out) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for record in records:
            for target in record.targets if record.fields else ():
                print(json_line({"source": record.source, "target": target}), file=file)
                count += 1
    say(f"Wrote {count:,} pairs to {out}.")
