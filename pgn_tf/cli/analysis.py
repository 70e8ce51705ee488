"""`evaluate`, `compare` and `explain`."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import rich
import typer

from pgn_tf.cli.decoding import RESULT_COLUMNS, result_fields
from pgn_tf.cli.models import Notes, open_model
from pgn_tf.cli.options import BatchSize, Data, Given, Input, Json, Model, SentenceRule, with_flags
from pgn_tf.cli.terminal import say
from pgn_tf.config import DecodingOptions
from pgn_tf.data.columns import values_of
from pgn_tf.data.corpus import ReadOptions, Record, read_lines, read_records
from pgn_tf.data.formats.paths import format_of
from pgn_tf.data.writers import TableWriter, json_line
from pgn_tf.errors import InputError
from pgn_tf.interface.batches import BATCH_SIZE
from pgn_tf.interface.results import Result
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.storage.files import refuse_to_overwrite

System = Annotated[str, typer.Argument(help="A model, or a file with one summary a line.")]


@with_flags(decoding=DecodingOptions, reading=ReadOptions)
def evaluate(
    paths: Annotated[list[str], typer.Argument(help="A model, then data; with --predictions, only data.")],
    decoding: Given,
    reading: Given,
    predictions: Annotated[Path | None, typer.Option(help="A file with one summary a line.")] = None,
    details: Annotated[
        Path | None,
        typer.Option(help="Write a row for each example, worst first: .csv, .tsv, .jsonl, .parquet or .xlsx."),
    ] = None,
    by: Annotated[str | None, typer.Option(help="Also give the scores for each value of this column.")] = None,
    sentences: SentenceRule = None,
    as_json: Json = False,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Measure a model, or a file of summaries, by ROUGE, beside the lead baseline."""
    from pgn_tf import evaluation
    from pgn_tf.evaluation.rouge_scores import KINDS

    if predictions:
        _refuse_search_options(decoding | ({"sentences": sentences} if sentences else {}))
    elif len(paths) < 2:
        raise InputError("Give a model and data, or --predictions FILE and data.")
    data = read_records(paths[0 if predictions else 1 :], need_source=not predictions, need_target=True, **reading)
    added = ({"summary": str} if predictions else RESULT_COLUMNS) | dict.fromkeys(KINDS, float) | {"unsupported": str}
    if writer := details and TableWriter(details, added):
        refuse_to_overwrite(writer.path, [*data.files, predictions or paths[0]])
    model = None if predictions else open_model(paths[0], sentences)
    records = list(data.as_trained(model.columns) if model else data)
    groups = None if by is None else values_of(by, [(record.fields, record.where) for record in records], "--by")
    if writer:
        writer.survey((record.fields, record.where) for record in records)

    if model:
        ours = [result_fields(result) for result in _decode(model, records, decoding, batch_size)]
    else:
        ours = [{"summary": summary} for summary in _read_predictions(str(predictions), records)]
    words = getattr(model, "words", None)
    report = evaluation.evaluate(
        [row["summary"] for row in ours],
        [record.targets for record in records],
        [record.source for record in records],
        is_known=words.__contains__ if words else None,
        confidences=[row["confidence"] for row in ours] if model else None,
        groups=groups,
    )
    if writer:
        _write_details(writer, records, ours, report.scores)
    if as_json:
        print(json_line(report.as_dict()))
        return
    rich.print(report.table())
    if report.thresholds:
        rich.print(report.threshold_table())
    elif model:
        say("This model has no confidence. Running its train command again calibrates it.")
    if by is not None:
        rich.print(report.group_table(by))


@with_flags(decoding=DecodingOptions, reading=ReadOptions)
def compare(
    a: System,
    b: System,
    data: Data,
    decoding: Given,
    reading: Given,
    as_json: Json = False,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Tell whether B's summaries beat A's, and show the examples that moved most."""
    from pgn_tf import evaluation

    is_file = {system: Path(system).is_file() and Path(system).suffix != ".keras" for system in (a, b)}
    if only_files := all(is_file.values()):
        _refuse_search_options(decoding)
    found = read_records(data, need_source=not only_files, need_target=True, **reading)
    models = {system: open_model(system) for system in is_file if not is_file[system]}
    # Each model reads the columns that it was trained on. The references are those of the first.
    records = {system: list(found.as_trained(model.columns)) for system, model in models.items()}
    first = next(iter(records.values()), None) or list(found)
    summaries = {system: _read_predictions(system, first) for system in is_file if is_file[system]}
    for system, model in models.items():
        summaries[system] = [result.summary for result in _decode(model, records[system], decoding, batch_size)]
    comparison = evaluation.compare(summaries[a], summaries[b], [record.targets for record in first])
    if as_json:
        print(json_line(comparison.as_dict()))
        return
    rich.print(comparison.table(), comparison.verdict(), sep="\n")
    if comparison.gains or comparison.losses:
        rich.print(comparison.moves_table())


@with_flags(decoding=DecodingOptions, reading=ReadOptions)
def explain(
    model: Model,
    out: Annotated[Path, typer.Option(help="The .html file to write.")],
    decoding: Given,
    reading: Given,
    inputs: Input = None,
    sort: Annotated[Literal["rouge", "confidence"] | None, typer.Option(help="Put the lowest first.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Show only this many examples.")] = None,
) -> None:
    """Write a page that shows what each summary attended to, covered and copied."""
    from pgn_tf.pictures import explanation

    if out.suffix not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, not {out.name}.")
    found = read_records(inputs or "-", need_target=sort == "rouge", **reading)
    refuse_to_overwrite(out, found.files)
    summarizer = open_model(model)
    records = list(found.as_trained(summarizer.columns))
    texts, references = [record.source for record in records], [record.targets for record in records]
    page, notes = explanation.explain(summarizer, texts, references, sort=sort, top=top, **decoding), Notes(summarizer)
    page.save(out)
    notes.count(page.results)
    notes.say()
    say(f"Wrote {out}.")


def _refuse_search_options(decoding: Given) -> None:
    for name in decoding:
        raise InputError(f"--{name.replace('_', '-')} needs a model, and has no use with a file of summaries.")


def _decode(model: Summarizer, records: list[Record], decoding: Given, batch_size: int) -> list[Result]:
    notes = Notes(model)
    results = model.decode([record.source for record in records], detail="summary", batch_size=batch_size, **decoding)
    notes.count(results)
    notes.say()
    return results


def _read_predictions(path: str, records: list[Record]) -> list[str]:
    if (kind := format_of(Path(path))) not in ("text", "parallel"):
        raise InputError(f"{path} looks like {kind}, but a file of summaries is plain text with one on each line.")
    summaries = list(read_lines(path))
    if len(summaries) < len(records) or "".join(summaries[len(records) :]).strip():
        raise InputError(f"{path} has {len(summaries):,} lines, but the data has {len(records):,} records.")
    return summaries[: len(records)]


def _write_details(writer: TableWriter, records: list[Record], ours: list[dict[str, Any]], scores: np.ndarray) -> None:
    from pgn_tf.evaluation.rouge_scores import KINDS
    from pgn_tf.evaluation.support import find_unsupported

    sources = [record.source for record in records]
    unsupported = find_unsupported([row["summary"] for row in ours], sources)
    for row, figures, found, source in zip(ours, scores.round(2).tolist(), unsupported, sources, strict=True):
        row |= {kind: None if math.isnan(figure) else figure for kind, figure in zip(KINDS, figures, strict=True)}
        row["unsupported"] = ", ".join(each for kind in found for each in kind) if source else None
    worst_first = np.lexsort(scores.T[::-1])  # NaN, for no reference, comes last.
    count = writer.write((records[index].fields, ours[index]) for index in worst_first)
    say(f"Wrote {count:,} examples to {writer.path}, worst first.")
