"""Heat maps of one result's attention and coverage, as RGB pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from pgn_tf.pictures.fonts import CHINESE_FONT, is_wide
from pgn_tf.pictures.reading import TWICE_FROM, attention_of, encodable
from pgn_tf.results import Result

MAX_ROWS = 100  # summary tokens
SPARE_COLUMNS = 24  # source tokens labelled beyond one for each summary token
MAX_LABEL = 16  # characters
CELL = 0.2  # inches; the layout is measured in cells

COPIED, GENERATED, FAINT, RULE = "#1257b8", "#a34400", "#6b7280", "#dcdfe5"
ATTENTION = LinearSegmentedColormap.from_list("attention", ["white", "#8ab8ff", "#0b2f6b"])
COVERAGE = LinearSegmentedColormap.from_list("coverage", ["white", "#6fd0b4", "#17705a"]).with_extremes(over="#d6247f")

fontManager.addfont(CHINESE_FONT)
STYLE = {
    "font.family": ["DejaVu Sans", "Noto Sans SC"],
    "font.size": 9.5,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "image.aspect": "auto",
    "image.interpolation": "nearest",
}


def attention_image(result: Result, dpi: int = 100) -> np.ndarray:
    """The attention of each summary token over the source, beside its p_gen."""
    with _style():
        return _HeatMap(result, dpi).draw(
            "Attention", attention_of(result), ATTENTION, PowerNorm(0.5, 0, 1), [0, 0.25, 1]
        )


def coverage_image(result: Result, dpi: int = 100) -> np.ndarray:
    """The attention summed up to each summary token. Source tokens that were used twice stand out."""
    with _style():
        coverage = attention_of(result).cumsum(0)
        return _HeatMap(result, dpi).draw("Coverage", coverage, COVERAGE, Normalize(0, TWICE_FROM), [0, 1, TWICE_FROM])


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an emoji is drawn as a box
        yield


class _HeatMap:
    """A row for each summary token and a column for each labelled source token, over a strip for the whole source.

    Positions are fixed and labels are plain text, because Matplotlib's layout engines and ticks are slow.
    """

    def __init__(self, result: Result, dpi: int) -> None:
        self.result = result
        self.tokens = result.tokens[:MAX_ROWS]
        peaks = attention_of(result)[:MAX_ROWS].max(0)
        self.columns = np.sort(np.argsort(-peaks, kind="stable")[: len(self.tokens) + SPARE_COLUMNS])
        self.row_labels = [_label(token.text) for token in self.tokens]
        self.column_labels = [_label(result.source[slice(*result.source_spans[column])]) for column in self.columns]
        self.left, self.top = _room(self.row_labels), 2 + _room(self.column_labels)
        self.width, self.height = max(len(self.columns), 24), len(self.tokens)
        self.size = self.left + self.width + 6.5, self.top + self.height + 6
        self.figure = Figure((CELL * self.size[0], CELL * self.size[1]), dpi)

    def draw(self, title: str, values: np.ndarray, cmap: Any, norm: Normalize, ticks: list[float]) -> np.ndarray:
        values, below = values[:MAX_ROWS], self.top + self.height
        if len(self.result.tokens) > MAX_ROWS:
            title += f", first {MAX_ROWS} tokens"
        self._text(0.5, 1, title, size=12)
        image = self._grid().imshow(values[:, self.columns], cmap, norm)
        self._gates()
        self._strip(below + 1.5).imshow(values.max(0, keepdims=True), cmap, norm)
        bar = self._axes(self.size[0] - 5.5, below + 1.7, 4.5, 0.6)
        extend = "max" if norm.vmax == TWICE_FROM else "neither"
        self.figure.colorbar(image, bar, location="bottom", ticks=ticks, format="%g", extend=extend, extendfrac=0.3)
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    def _grid(self) -> Axes:
        for row, (token, label) in enumerate(zip(self.tokens, self.row_labels, strict=True)):
            color = COPIED if token.copied else GENERATED
            self._text(self.left - 0.3, self.top + row + 0.5, label, ha="right", color=color)
        step = self.width / len(self.columns)
        for column, label in enumerate(self.column_labels):
            turn = {"ha": "center", "va": "bottom"} if is_wide(label) else {"rotation": 90, "rotation_mode": "anchor"}
            self._text(self.left + step * (column + 0.5), self.top - 0.3, label, **turn)
        axes = self._axes(self.left, self.top, self.width, self.height)
        gaps = np.flatnonzero(np.diff(self.columns) > 1) + 0.5
        axes.vlines(gaps, -0.5, self.height - 0.5, FAINT, "dotted", linewidth=0.8)
        return axes

    def _gates(self) -> None:
        left = self.left + self.width + 1
        self._text(left, self.top - 0.8, "p_gen, 0 to 1")
        axes = self._axes(left, self.top, 4.5, self.height)
        axes.set(xlim=(0, 1), ylim=(self.height - 0.5, -0.5))
        colors = [COPIED if token.copied else GENERATED for token in self.tokens]
        p_gen = [token.p_gen for token in self.tokens]
        axes.hlines(range(self.height), 0, p_gen, colors, linewidth=0.6 * CELL * 72)
        self._text(self.size[0] - 8.5, 1, "copied", color=COPIED)
        self._text(self.size[0] - 5.5, 1, "generated", color=GENERATED)

    def _strip(self, top: float) -> Axes:
        count, shown = len(self.result.source_spans), len(self.columns)
        self._text(self.left, top + 1.9, f"The whole source: {count} tokens.", color=FAINT)
        if shown < count:
            self._text(self.left, top + 3, f"Above, the {shown} most attended; dotted lines mark gaps.", color=FAINT)
        return self._axes(self.left, top, self.width, 1)

    def _axes(self, left: float, top: float, width: float, height: float) -> Axes:
        across, down = self.size
        box = (left / across, 1 - (top + height) / down, width / across, height / down)
        return self.figure.add_axes(box, xticks=[], yticks=[])

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x / self.size[0], 1 - y / self.size[1], text, **{"va": "center", **style})


def _label(text: str) -> str:
    return encodable(text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…")


def _room(labels: list[str]) -> float:
    """Cells that the longest label needs."""
    return 1 + max(sum(0.75 if is_wide(c) or c.isupper() else 0.45 for c in label) for label in labels)
