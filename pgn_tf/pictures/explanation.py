"""A self-contained HTML page that shows where each word of a summary came from."""

import html
import json
import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pgn_tf.evaluation.support import Unsupported, find_unsupported
from pgn_tf.interface.results import Result, Span, Status
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.pictures.fonts import web_font
from pgn_tf.pictures.reading import IGNORED_BELOW, TWICE_FROM, attention_of, characters_read, encodable
from pgn_tf.storage.files import atomic

FAINTEST = 0.005  # Less attention than this cannot be seen, and leaving it out keeps the page small.
UNREAD_CHARACTERS = 300  # This much is shown of the part of a source that the model did not read.

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pgn_tf.pictures"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def explain(model: Summarizer, texts: Iterable[str], **decoding_options: Any) -> Explanation:
    """Summarizes `texts` with a Keras model, an export or a client, and shows how.

    Example:
        explain(model, ["..."], beam_size=4).save("why.html")
    """
    return Explanation(model.decode(texts, detail="attention", **decoding_options))


class Explanation:
    """The page for results that were decoded with `detail="attention"`. It displays itself in a notebook."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.results = list(results)

    def html(self) -> str:
        unsupported = find_unsupported([r.summary for r in self.results], [r.source for r in self.results])
        articles = TEMPLATES.get_template("articles.html").render(
            articles=map(_article, self.results, unsupported, strict=True),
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


def _article(result: Result, unsupported: Unsupported) -> dict[str, Any]:
    """What articles.html shows of one result."""
    attention, read = attention_of(result), characters_read(result)
    coverage = attention.sum(0, dtype=float).round(2).tolist()
    summary_gaps = (gap for gap, _ in _pieces(result.summary, _summary_spans(result)))
    origins = {token.span for token in result.tokens}
    unread = result.source[read:] if result.status is Status.SOURCE_CUT else ""
    return {
        "result": result,
        "unsupported": [found for kind in unsupported for found in kind],
        "summary": [
            {"gap": gap, "token": token, "probability": math.exp(token.log_prob), "attention": _visible(weights)}
            for gap, token, weights in zip(summary_gaps, result.tokens, attention, strict=True)
        ],
        "source": [
            (gap, text, total, span in origins)
            for (gap, text), total, span in zip(
                _pieces(result.source, result.source_spans), coverage, result.source_spans, strict=True
            )
        ],
        "unread": unread[:UNREAD_CHARACTERS] + ("…" if len(unread) > UNREAD_CHARACTERS else ""),
    }


def _pieces(text: str, spans: Iterable[Span]) -> Iterator[tuple[str, str]]:
    """For each span, the blanks before it and its own text."""
    position = None
    for start, end in spans:
        yield "" if position is None else text[position:start], text[start:end]
        position = end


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
