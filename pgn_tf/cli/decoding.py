"""`summarize` and `score`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pgn_tf.cli.models import Notes, open_model, untraced_if_brief
from pgn_tf.cli.options import BatchSize, Data, Given, Input, Json, Model, SentenceRule, with_flags
from pgn_tf.cli.terminal import say
from pgn_tf.config import DecodingOptions, SamplingOptions
from pgn_tf.data.corpus import ReadOptions, Record, Records, read_records
from pgn_tf.data.windows import windows
from pgn_tf.data.writers import TableWriter, json_line
from pgn_tf.errors import InputError
from pgn_tf.interface.batches import BATCH_SIZE
from pgn_tf.interface.results import Result
from pgn_tf.loading import is_export, is_server
from pgn_tf.storage.files import refuse_to_overwrite

RESULT_COLUMNS = {"summary": str, "confidence": float, "status": str}


@with_flags(decoding=DecodingOptions, sampling=SamplingOptions, reading=ReadOptions)
def summarize(
    model: Model,
    decoding: Given,
    sampling: Given,
    reading: Given,
    inputs: Input = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the input's records with their summaries: .csv, .tsv, .jsonl, .parquet or .xlsx."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Add the confidence, the score and where each token came from.")
    ] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Draw at random. Any sampling flag implies it.")] = False,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Leave a summary empty if its confidence is below this.")
    ] = None,
    sentences: SentenceRule = None,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Print one summary a line, in the input's order, or add them to a table."""
    if out and as_json:
        raise InputError("--json prints, so it cannot be used with --out. For a file of JSON, end --out in .jsonl.")
    if decoding.get("n_best", 1) > 1 and not as_json:
        raise InputError("--n-best needs --json, since other output has one summary for each text.")
    if (sample := sample or bool(sampling)) and (is_server(model) or is_export(model)):
        raise InputError("Sampling needs a run folder or a .keras file: an export only does beam search.")
    records = read_records(inputs or "-", **reading)
    if writer := out and TableWriter(out, RESULT_COLUMNS):
        refuse_to_overwrite(writer.path, [*records.files, model])
    summarizer: Any = open_model(model, sentences)
    records.as_trained(summarizer.columns)
    options = decoding | sampling | {"min_confidence": min_confidence, "batch_size": batch_size}
    notes = Notes(summarizer)

    def answer(groups: Iterator[list[Record]]) -> Iterator[list[tuple[Record, Result]]]:
        done = 0
        for window in groups:
            texts = [record.source for record in window]
            with nullcontext() if done else untraced_if_brief(summarizer, len(texts), options):
                if sample:
                    results = summarizer.sample(texts, first_index=done, **options)
                else:
                    results = summarizer.decode(texts, detail="origins" if as_json else "summary", **options)
            done += len(window)
            yield list(zip(window, notes.count(results), strict=True))

    if not inputs and sys.stdin.isatty():
        say("Type one text on each line. Ctrl-D ends.")
    groups = windows(records, lambda record: len(record.source), from_pipe=bool(records.pipe) and not writer)
    if writer:
        total, groups = _survey(writer, records, groups)
        _write(writer, answer(groups), total)
    else:
        for answered in answer(groups):
            for record, result in answered:
                print(json_line(_with_fields(record, _as_dict(result))) if as_json else result.summary)
            sys.stdout.flush()
    notes.say()


@with_flags(reading=ReadOptions)
def score(model: Model, data: Data, reading: Given, as_json: Json = False, batch_size: BatchSize = BATCH_SIZE) -> None:
    """Print each pair's log-probability; with --json, each token's, and its p_gen."""
    records = read_records(data, need_target=True, **reading)
    summarizer = open_model(model)
    pairs = ((record.source, target) for record in records.as_trained(summarizer.columns) for target in record.targets)
    for window in windows(pairs, lambda pair: len(pair[0]), from_pipe=bool(records.pipe)):
        for scored in summarizer.score(window, batch_size=batch_size):
            total = sum(scored.log_probs)
            print(json_line({"score": total, **scored._asdict()}) if as_json else f"{total:.4f}")
        sys.stdout.flush()


def result_fields(result: Result) -> dict[str, Any]:
    """The values of `RESULT_COLUMNS`."""
    confidence = None if result.confidence is None else round(result.confidence, 4)
    return {"summary": result.summary, "confidence": confidence, "status": result.status.value}


def _survey(
    writer: TableWriter, records: Records, groups: Iterator[list[Record]]
) -> tuple[int | None, Iterator[list[Record]]]:
    """Shows the writer all the records first. A pipe cannot be read twice, so its first window has to do."""
    if not records.pipe:
        return writer.survey((record.fields, record.where) for record in records), groups
    first = next(groups, [])
    writer.survey((record.fields, record.where) for record in first)
    return None, chain([first], groups)


def _write(writer: TableWriter, answers: Iterator[list[tuple[Record, Result]]], total: int | None) -> None:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        rows = progress.track(chain.from_iterable(answers), total, description="Summarizing")
        count = writer.write((record.fields, result_fields(result)) for record, result in rows)
    say(f"Wrote {count:,} records to {writer.path}.")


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
