"""The methods that a Keras model, a loaded export and a gRPC client have in common."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar, get_args

from pgn_tf.errors import InputError
from pgn_tf.interface import signatures
from pgn_tf.interface.results import PairScore, Result, Status
from pgn_tf.interface.signatures import Arrays, Detail

T = TypeVar("T")

BATCH_SIZE = 64
BATCH_CHARACTERS = 100_000  # long texts go in smaller batches, which bounds memory


class Summarizer:
    """Anything that answers the signatures in `pgn_tf.interface.signatures`."""

    def run_signature(self, signature: str, inputs: Arrays) -> Arrays:
        """Answers one batch."""
        raise NotImplementedError

    def summarize(self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, **options: Any) -> list[str]:
        """One summary for each text, in order. `options` are the fields of `DecodingOptions`."""
        signature = "n_best" if options else signatures.DEFAULT_SIGNATURE
        return [result.summary for result in self._results(signature, texts, batch_size, options)]

    def decode(
        self, texts: Iterable[str], *, detail: Detail = "origins", batch_size: int = BATCH_SIZE, **options: Any
    ) -> list[Result]:
        """Like `summarize`, with scores and, by `detail`, n-best lists, token origins and attention."""
        if detail not in get_args(Detail):
            raise InputError(f"Option detail cannot be {detail!r}: choose from {', '.join(get_args(Detail))}.")
        return self._results(detail, texts, batch_size, options)

    def score(self, pairs: Iterable[tuple[str, str]], *, batch_size: int = BATCH_SIZE) -> list[PairScore]:
        """The log-probability and p_gen of each token of each target, given its source and the tokens before it."""
        given = list(pairs)
        sources = checked_texts(source for source, _ in given)
        checked_texts(target for _, target in given)

        def run(rows: list[int]) -> list[PairScore]:
            request = signatures.score_request([given[row] for row in rows])
            outputs = self.run_signature(signatures.SCORE_SIGNATURE, request)
            for row, status in zip(rows, outputs["status"], strict=True):
                if status.decode() == Status.INVALID_OPTION:
                    raise InputError(f"The target of pair {row + 1} is over the model's limit on a summary's length.")
            return [signatures.pair_score(outputs, row) for row in range(len(rows))]

        return in_batches(run, [len(source) for source in sources], batch_size)

    def _results(self, signature: str, texts: Iterable[str], batch_size: int, options: dict[str, Any]) -> list[Result]:
        values = signatures.option_values(options)
        sources = checked_texts(texts)

        def run(rows: list[int]) -> list[Result]:
            batch = [sources[row] for row in rows]
            return checked_results(batch, self.run_signature(signature, signatures.request(signature, batch, values)))

        return in_batches(run, [len(source) for source in sources], batch_size)


def checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("Pass a list of texts, not a single text: summarize([text]).")
    sources = list(texts)
    for index, source in enumerate(sources):
        if not isinstance(source, str):
            raise InputError(f"Text {index} is a {type(source).__name__}, not a string.")
    return sources


def checked_results(sources: Sequence[str], outputs: Arrays) -> list[Result]:
    results = [signatures.result(source, outputs, row) for row, source in enumerate(sources)]
    if any(result.status is Status.INVALID_OPTION for result in results):
        raise InputError(
            "These decoding options allow no summary: the prefix is longer than max_length, too much is banned to "
            "reach min_length, or beam_size, n_best or a length is over the limit in the export's description."
        )
    return results


def in_batches[T](run: Callable[[list[int]], list[T]], lengths: Sequence[int], batch_size: int) -> list[T]:
    """Calls `run` on the indices of texts of like length, and returns its results in the texts' own order."""
    if batch_size < 1:
        raise InputError(f"Option batch_size cannot be {batch_size}: it must be at least 1.")
    results: dict[int, T] = {}
    longest_first = iter(sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True))
    for longest in longest_first:
        size = min(batch_size, max(4, BATCH_CHARACTERS // max(1, lengths[longest])))
        rows = [longest, *islice(longest_first, size - 1)]
        results.update(zip(rows, run(rows), strict=True))
    return [results[row] for row in range(len(lengths))]
