"""The methods that a Keras model, a loaded export and a gRPC client have in common."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, get_args

from pgn_tf.config import DecodingOptions
from pgn_tf.data.corpus import as_pairs, as_texts
from pgn_tf.data.read_options import UNTRAINED
from pgn_tf.errors import InputError, InputWarning
from pgn_tf.interface import signatures
from pgn_tf.interface.batches import AT_ONCE, BATCH_SIZE, MOST_SEARCH_STEPS, in_batches, search_steps, texts_that_fit
from pgn_tf.interface.results import PairScore, Result, Status
from pgn_tf.interface.signatures import Arrays, Detail


class Summarizer:
    """Anything that answers the signatures in `signatures.py`."""

    decoding = DecodingOptions()  # A subclass that knows its model's own defaults replaces these.
    columns = UNTRAINED  # where its training data had the texts
    batches_at_once = AT_ONCE

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        """Answers one batch."""
        raise NotImplementedError

    def summarize(self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, **options: Any) -> list[str]:
        """One summary for each text, in order. `texts` may be a data frame, or one of its columns.

        `options` are the fields of `DecodingOptions`, and `min_confidence`, below which a summary is left empty.
        """
        results = self._results(_least_signature(options), texts, batch_size, options)
        _warn_of_unread([result.status for result in results])
        return [result.summary for result in results]

    def decode(
        self, texts: Iterable[str], *, detail: Detail = "origins", batch_size: int = BATCH_SIZE, **options: Any
    ) -> list[Result]:
        """Like `summarize`, but returns a `Result` for each text.

        Each has a score, a status and a confidence. A `detail` beyond "summary" adds the n best summaries, then each
        token's origin too, then the attention too.
        """
        if detail not in get_args(Detail):
            raise InputError(f"Option detail cannot be {detail!r}: choose from {', '.join(get_args(Detail))}.")
        return self._results(_least_signature(options) if detail == "summary" else detail, texts, batch_size, options)

    def score(self, pairs: Iterable[tuple[str, str]], *, batch_size: int = BATCH_SIZE) -> list[PairScore]:
        """The log-probability and p_gen of each token of each target, given its source and the tokens before it."""
        given = list(as_pairs(pairs, self.columns))
        sources = as_texts(source for source, _ in given)
        as_texts(target for _, target in given)

        statuses: list[str] = []

        def run(rows: list[int]) -> list[PairScore]:
            request = signatures.score_request([given[row] for row in rows])
            outputs = self.run_signature(signatures.SCORE_SIGNATURE, request)
            for row, status in zip(rows, outputs["status"], strict=True):
                statuses.append(status.decode())
                if status.decode() == Status.INVALID_OPTION:
                    raise InputError(f"The target of pair {row + 1} is over the model's limit on a summary's length.")
            return [signatures.pair_score(outputs, row) for row in range(len(rows))]

        scores = in_batches(run, [len(source) for source in sources], batch_size, self.batches_at_once)
        _warn_of_unread(statuses)
        return scores

    def _results(
        self,
        signature: str,
        texts: Iterable[str],
        batch_size: int,
        options: dict[str, Any],
        answer: Callable[[Arrays, list[int]], Arrays] | None = None,
    ) -> list[Result]:
        """`answer`, which gets a batch's inputs and its texts' indices, takes the place of `run_signature`."""
        options = dict(options)
        least = options.pop("min_confidence", None)
        if least is not None and not (isinstance(least, int | float) and 0 <= least <= 1):
            raise InputError(f"Option min_confidence cannot be {least!r}: it must be between 0 and 1.")
        values, sources = signatures.option_values(options), as_texts(texts, self.columns)
        if (steps := search_steps(values, self.decoding)) > MOST_SEARCH_STEPS:
            raise InputError(
                f"This is too large a search: beam_size times max_length is {steps:,}, "
                f"and can be at most {MOST_SEARCH_STEPS:,}."
            )

        def run(rows: list[int]) -> list[Result]:
            batch = [sources[row] for row in rows]
            inputs = signatures.request(signature, batch, values)
            results = _checked_results(batch, answer(inputs, rows) if answer else self.run_signature(signature, inputs))
            return results if least is None else [_withheld_below(least, result) for result in results]

        size = texts_that_fit(values, self.decoding, batch_size)
        return in_batches(run, [len(source) for source in sources], size, self.batches_at_once)


def _least_signature(options: dict[str, Any]) -> str:
    return "n_best" if options.keys() - {"min_confidence"} else signatures.DEFAULT_SIGNATURE


def _warn_of_unread(statuses: Sequence[str]) -> None:
    """For the methods whose results have no status."""
    if count := statuses.count(Status.SOURCE_CUT):
        message = f"The model read only the start of {count:,} of {len(statuses):,} texts."
        warnings.warn(message, InputWarning, stacklevel=3)


def _checked_results(sources: Sequence[str], outputs: Arrays) -> list[Result]:
    results = [signatures.result(source, outputs, row) for row, source in enumerate(sources)]
    if any(result.status is Status.INVALID_OPTION for result in results):
        raise InputError(
            "These decoding options allow no summary: the prefix is longer than max_length, too much is banned to "
            "reach min_length, omission_penalty is set for a model without content_selection, or beam_size, n_best "
            "or a length is over the limit in the export's description."
        )
    return results


def _withheld_below(least: float, result: Result) -> Result:
    if result.confidence is None:
        raise InputError(
            "This model has no confidence, so min_confidence cannot be used. To calibrate it, run its train command "
            "again, with at least 20 dev pairs, and export it again if it is served."
        )
    if result.confidence >= least or result.status is Status.EMPTY:
        return result
    attention = None if result.attention is None else result.attention[:0]
    return replace(result, summary="", score=0.0, status=Status.WITHHELD, n_best=[], tokens=[], attention=attention)
