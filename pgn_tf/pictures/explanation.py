"""A self-contained HTML page that shows where each word of a summary came from."""

import html
import json
import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import jinja2
import numpy as np

from pgn_tf.data.corpus import as_texts
from pgn_tf.errors import InputError
from pgn_tf.evaluation.rouge_scores import LABELS, Reference, aligned, score_each
from pgn_tf.evaluation.support import Unsupported, find_unsupported
from pgn_tf.interface.results import Result, Span
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.pictures.fonts import web_font
from pgn_tf.pictures.reading import IGNORED_BELOW, TWICE_FROM, attention_of, characters_read, encodable
from pgn_tf.storage.files import atomic

Order = Literal["rouge", "confidence"]

FAINTEST = 0.005  # Less attention than this cannot be seen, and leaving it out keeps the page small.
UNREAD_CHARACTERS = 300  # This much is shown of each part of a source that the model did not read.

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pgn_tf.pictures"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def explain(
    model: Summarizer,
    texts: Iterable[str],
    references: Iterable[Reference] | None = None,
    *,
    sort: Order | None = None,
    top: int | None = None,
    **decoding_options: Any,
) -> Explanation:
    """Summarizes `texts` with a Keras model, an export or a client, and shows how.

    `references` add each example's ROUGE. `sort` puts the lowest "rouge" or "confidence" first, and `top` keeps only
    the first examples.

    Example:
        explain(model, ["..."], beam_size=4).save("why.html")
    """
    if sort not in (None, *get_args(Order)):
        raise InputError(f"Option sort cannot be {sort!r}: choose from {', '.join(get_args(Order))}.")
    if top is not None and top < 1:
        raise InputError(f"Option top cannot be {top}: it must be at least 1.")
    texts = as_texts(texts, model.columns)
    given = [[] for _ in texts] if references is None or not texts else aligned(texts, references)[1]
    order = list(range(len(texts)))
    if sort and texts:
        if sort == "rouge" and not any(given):
            raise InputError("Sorting by ROUGE needs references, and these texts have none.")
        results = model.decode(texts, detail="n_best", **decoding_options)  # The attention of them all would be large.
        if sort == "confidence" and results[0].confidence is None:
            raise InputError("This model has no confidence to sort by. Running its train command again calibrates it.")
        summaries, confidences = [result.summary for result in results], [result.confidence for result in results]
        keys = score_each(summaries, given)[:, 0] if sort == "rouge" else np.array(confidences)
        order = np.argsort(keys, kind="stable").tolist()
    order = order[:top]
    results = model.decode([texts[index] for index in order], detail="attention", **decoding_options)
    return Explanation(results, [given[index] for index in order], [index + 1 for index in order])


class Explanation:
    """The page for results that were decoded with `detail="attention"`. It displays itself in a notebook."""

    def __init__(
        self, results: Iterable[Result], references: list[list[str]] | None = None, numbers: list[int] | None = None
    ) -> None:
        self.results = list(results)
        self.references = references or [[] for _ in self.results]
        self.numbers = numbers or range(1, len(self.results) + 1)  # each text's place in the input

    def html(self) -> str:
        unsupported = find_unsupported([r.summary for r in self.results], [r.source for r in self.results])
        articles = TEMPLATES.get_template("articles.html").render(
            articles=map(_article, self.results, unsupported, self.references, self.numbers, strict=True),
            ignored_below=IGNORED_BELOW,
            twice_from=TWICE_FROM,
        )
        return encodable(TEMPLATES.get_template("page.html").render(articles=articles, font=web_font(articles)))

    def save(self, path: str | PathLike[str]) -> None:
        with atomic(Path(path)) as draft:
            draft.write_text(self.html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the notebook's styles and MathJax away from the page. The page sets the frame's height.
        style = "width: 100%; height: 30em; border: 0"
        return f'<iframe title="Explained summaries" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


def _article(result: Result, unsupported: Unsupported, references: list[str], number: int) -> dict[str, Any]:
    """What articles.html shows of one result."""
    attention, read = attention_of(result), characters_read(result)
    coverage = attention.sum(0, dtype=float).round(2).tolist()
    summary_gaps = (gap for gap, _ in _pieces(result.summary, _summary_spans(result)))
    origins = {token.span for token in result.tokens}
    unread = result.source[read:] if result.source_spans else ""
    return {
        "result": result,
        "number": number,
        "references": references,
        "rouge": zip(LABELS.values(), score_each([result.summary], [references])[0], strict=True) if references else (),
        "unsupported": [found for kind in unsupported for found in kind],
        "summary": [
            {"gap": gap, "token": token, "probability": math.exp(token.log_prob), "attention": _visible(weights)}
            for gap, token, weights in zip(summary_gaps, result.tokens, attention, strict=True)
        ],
        "source": [
            (_shortened(gap), _is_text(gap), text, total, span in origins)
            for (gap, text), total, span in zip(
                _pieces(result.source, result.source_spans), coverage, result.source_spans, strict=True
            )
        ],
        "unread": _shortened(unread) if _is_text(unread) else "",
    }


def _pieces(text: str, spans: Iterable[Span]) -> Iterator[tuple[str, str]]:
    """For each span, what lies between it and the one before, and its own text."""
    position = 0
    for start, end in spans:
        gap = text[position:start]
        yield gap if position or _is_text(gap) else "", text[start:end]
        position = end


def _is_text(gap: str) -> bool:
    return any(character.isprintable() and not character.isspace() for character in gap)


def _shortened(text: str) -> str:
    return text if len(text) <= UNREAD_CHARACTERS else f"{text[:UNREAD_CHARACTERS]}… "


def _summary_spans(result: Result) -> Iterator[Span]:
    end = 0
    for token in result.tokens:
        start = result.summary.index(token.text, end)
        end = start + len(token.text)
        yield start, end


def _visible(weights: np.ndarray) -> str:
    """JSON pairs of a source position and its attention, the greatest first."""
    positions = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights >= FAINTEST)]
    pairs = zip(positions.tolist(), weights[positions].astype(float).round(3).tolist(), strict=True)
    return json.dumps(list(pairs), separators=(",", ":"))
