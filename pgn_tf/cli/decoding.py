"""`summarize`, `score`, `evaluate` and `explain`."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import rich
import typer

from pgn_tf.cli.options import BatchSize, Data, Given, Input, Json, Model, with_flags
from pgn_tf.cli.terminal import json_line, say
from pgn_tf.config import UNSEGMENTED_CHINESE, DecodingOptions, SamplingOptions
from pgn_tf.data.corpus import ReadOptions, Record, read_lines, read_records
from pgn_tf.errors import InputError
from pgn_tf.interface.batches import BATCH_SIZE
from pgn_tf.interface.results import Result, Status
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.loading import is_export, is_server, load, load_keras_model

WINDOW = 4096  # This many records are read at a time, and those of similar length are batched together.
SERVER_SECONDS = 10


@with_flags(decoding=DecodingOptions, sampling=SamplingOptions, reading=ReadOptions)
def summarize(
    model: Model,
    decoding: Given,
    sampling: Given,
    reading: Given,
    inputs: Input = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Add the confidence, the score and where each token came from.")
    ] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Draw at random. Any sampling flag implies it.")] = False,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Leave a summary empty if its confidence is below this.")
    ] = None,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Print one summary a line, in the input's order."""
    if decoding.get("n_best", 1) > 1 and not as_json:
        raise InputError("--n-best needs --json, since plain output has one line for each text.")
    if (sample or sampling) and (is_server(model) or is_export(model)):
        raise InputError("Sampling needs a run folder or a .keras file: an export only does beam search.")
    records = read_records(inputs or "-", **reading)
    summarizer: Any = load_keras_model(Path(model)) if sample or sampling else _open(model)
    decoding |= {} if min_confidence is None else {"min_confidence": min_confidence}
    notes, done = _Notes(summarizer), 0
    if typing := not inputs and sys.stdin.isatty():
        say("Type one text on each line. Ctrl-D ends.")
    for window in _windows(records, 1 if typing else WINDOW):
        texts = [record.source for record in window]
        if sample or sampling:
            results = summarizer.sample(texts, batch_size=batch_size, first_index=done, **sampling, **decoding)
        else:
            detail = "origins" if as_json else "n_best"
            results = summarizer.decode(texts, detail=detail, batch_size=batch_size, **decoding)
        for record, result in zip(window, notes.count(results), strict=True):
            print(json_line(_with_fields(record, _as_dict(result))) if as_json else result.summary)
        sys.stdout.flush()
        done += len(window)
    notes.say()


@with_flags(reading=ReadOptions)
def score(model: Model, data: Data, reading: Given, as_json: Json = False, batch_size: BatchSize = BATCH_SIZE) -> None:
    """Print each pair's log-probability; with --json, each token's, and its p_gen."""
    records = read_records(data, need_target=True, **reading)
    summarizer = _open(model)
    for window in _windows(((record.source, target) for record in records for target in record.targets), WINDOW):
        for scored in summarizer.score(window, batch_size=batch_size):
            total = sum(scored.log_probs)
            print(json_line({"score": total, **scored._asdict()}) if as_json else f"{total:.4f}")


@with_flags(decoding=DecodingOptions, reading=ReadOptions)
def evaluate(
    paths: Annotated[list[str], typer.Argument(help="A model, then data; with --predictions, only data.")],
    decoding: Given,
    reading: Given,
    predictions: Annotated[Path | None, typer.Option(help="A file with one summary a line.")] = None,
    as_json: Json = False,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Measure a model, or a file of summaries, by ROUGE, beside the lead baseline."""
    from pgn_tf import evaluation

    if predictions and decoding:
        raise InputError(
            f"--{next(iter(decoding)).replace('_', '-')} needs a model, and has no use with --predictions."
        )
    if not predictions and len(paths) < 2:
        raise InputError("Give a model and data, or --predictions FILE and data.")
    summarizer, data = (None, paths) if predictions else (_open(paths[0]), paths[1:])
    records = list(read_records(data, need_source=not predictions, need_target=True, **reading))
    sources, words, confidences = [record.source for record in records], None, None
    if predictions:
        summaries = list(read_lines(predictions))
        if len(summaries) != len(records):
            raise InputError(f"{predictions} has {len(summaries):,} lines, but the data has {len(records):,} records.")
    elif summarizer is not None:
        notes, words = _Notes(summarizer), getattr(summarizer, "words", None)
        results = summarizer.decode(sources, detail="n_best", batch_size=batch_size, **decoding)
        summaries = [result.summary for result in notes.count(results)]
        confidences = [result.confidence for result in results]
        notes.say()
    references = [record.targets for record in records]
    is_known = words.__contains__ if words else None
    report = evaluation.evaluate(summaries, references, sources, is_known=is_known, confidences=confidences)
    if as_json:
        print(json_line(report.as_dict()))
    else:
        rich.print(report.table())
        if report.thresholds:
            rich.print(report.threshold_table())
        elif confidences:
            say("This model has no confidence. Running its train command again calibrates it.")


@with_flags(decoding=DecodingOptions, reading=ReadOptions)
def explain(
    model: Model,
    out: Annotated[Path, typer.Option(help="The .html file to write.")],
    decoding: Given,
    reading: Given,
    inputs: Input = None,
) -> None:
    """Write a page that shows what each summary attended to, covered and copied."""
    from pgn_tf.pictures import explanation

    if out.suffix not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, not {out.name}.")
    texts = [record.source for record in read_records(inputs or "-", **reading)]
    summarizer = _open(model)
    page, notes = explanation.explain(summarizer, texts, **decoding), _Notes(summarizer)
    page.save(out)
    notes.count(page.results)
    notes.say()
    say(f"Wrote {out}.")


def _open(model: str) -> Summarizer:
    """Gives a server that was started a moment ago time to load, and gives up on one that is not there."""
    summarizer: Any = load(model)
    if is_server(model):
        try:
            summarizer.wait_until_ready(SERVER_SECONDS)
        except ConnectionError as error:  # Any other trouble is left to the first call, which may outlast it.
            if error.code.name == "UNAVAILABLE":  # type: ignore[attr-defined]
                raise
    return summarizer


class _Notes:
    """What the user should hear about the input, once, at the end."""

    def __init__(self, summarizer: Summarizer) -> None:
        config = getattr(summarizer, "config", None)  # A client does not know it.
        self._splits_on_whitespace = config is not None and config.splitting == "whitespace"
        self._limit = f"the model's {config.max_source_length} tokens" if config else "the model's limit"
        self._cut = self._unsegmented = self._withheld = 0

    def count(self, results: list[Result]) -> list[Result]:
        self._cut += sum(result.status is Status.SOURCE_CUT for result in results)
        self._withheld += sum(result.status is Status.WITHHELD for result in results)
        if self._splits_on_whitespace:
            self._unsegmented += sum(bool(UNSEGMENTED_CHINESE.search(result.source)) for result in results)
        return results

    def say(self) -> None:
        if self._cut:
            say(f"Sources cut to {self._limit}: {self._cut:,}.")
        if self._withheld:
            say(f"Summaries withheld for low confidence: {self._withheld:,}.")
        if self._unsegmented:
            say(f"Sources with unsegmented Chinese: {self._unsegmented:,}. This model needs spaces between words.")


def _windows[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while window := list(islice(items, size)):
        yield window


def _as_dict(result: Result) -> dict[str, Any]:
    return {
        "summary": result.summary,
        "score": result.score,
        "confidence": result.confidence,
        "status": result.status,
        "n_best": [candidate._asdict() for candidate in result.n_best],
        "tokens": [token._asdict() for token in result.tokens],
    }


def _with_fields(record: Record, ours: dict[str, Any]) -> dict[str, Any]:
    """Adds our fields to the record's. One of its own with the same name, such as "summary", gets a prefix."""
    kept = dict(record.fields)
    for name in [name for name in kept if name in ours]:
        renamed = name
        while renamed in kept:
            renamed = f"input_{renamed}"
        kept[renamed] = kept.pop(name)
    return kept | ours
