"""Heat maps of one result's attention and coverage, as RGB pixels."""

import warnings
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from pgn_tf.errors import InputError
from pgn_tf.interface.results import Result
from pgn_tf.pictures.fonts import CHINESE_FONT, is_wide
from pgn_tf.pictures.reading import TWICE_FROM, attention_of, encodable

MAX_ROWS = 60  # summary tokens
FEWEST_COLUMNS, SPARE_COLUMNS = 40, 8  # a long source keeps a column for each row, and some more
MAX_LABEL = 16  # characters
CELL = 0.2  # inches; the layout is measured in cells
SIDE = 4.5  # width of the p_gen bars and of the color bar

COPIED, GENERATED, FAINT, RULE = "#1257b8", "#a34400", "#6b7280", "#dcdfe5"
DASHED_BOX = {"pad": 0.8, "fill": False, "edgecolor": GENERATED, "linestyle": "dashed", "linewidth": 0.6}
ORIGIN_STYLES: dict[bool, dict[str, Any]] = {True: {"color": COPIED}, False: {"color": GENERATED, "bbox": DASHED_BOX}}

fontManager.addfont(CHINESE_FONT)
STYLE = {
    "font.family": ["DejaVu Sans", "Noto Sans SC"],
    "font.size": 10,
    "text.parse_math": False,
    "axes.edgecolor": RULE,
    "image.aspect": "auto",
    "image.interpolation": "nearest",
}


class _Scale(NamedTuple):
    title: str
    colors: Colormap
    norm: Normalize
    ticks: list[float]
    extend: str = "neither"


def attention_image(result: Result, dpi: int = 100) -> np.ndarray:
    """The attention of each summary token over the source, beside its p_gen."""
    blues = LinearSegmentedColormap.from_list("attention", ["white", "#8ab8ff", "#0b2f6b"])
    scale = _Scale("Attention", blues, PowerNorm(0.5, 0, 1), [0, 0.25, 1])
    return _HeatMap(result, dpi).pixels(attention_of(result), scale)


def coverage_image(result: Result, dpi: int = 100) -> np.ndarray:
    """The attention summed up to each summary token. Source tokens that were used twice stand out."""
    greens = LinearSegmentedColormap.from_list("coverage", ["white", "#a5e3d1", "#35b08d"]).with_extremes(
        over="#a1175f"
    )
    scale = _Scale("Coverage", greens, Normalize(0, TWICE_FROM), [0, TWICE_FROM], extend="max")
    return _HeatMap(result, dpi).pixels(attention_of(result).cumsum(0), scale)


class _HeatMap:
    """A row for each summary token and a column for each much attended source token, over a strip of the whole source.

    Positions are fixed and labels are plain text, because Matplotlib's layout engines and ticks are slow.
    """

    def __init__(self, result: Result, dpi: int) -> None:
        if not result.tokens:
            raise InputError("An empty summary has no picture.")
        self.result, self.dpi = result, dpi
        self.tokens = result.tokens[:MAX_ROWS]
        by_attention = np.argsort(-attention_of(result)[:MAX_ROWS].max(0), kind="stable")
        self.columns = np.sort(by_attention[: max(FEWEST_COLUMNS, len(self.tokens) + SPARE_COLUMNS)])
        self.row_labels = [_label(token.text) for token in self.tokens]
        self.column_labels = [_label(result.source[slice(*result.source_spans[column])]) for column in self.columns]
        self.left, self.top = _room(self.row_labels), 1.5 + _room(self.column_labels)
        self.width, self.height = max(len(self.columns), 28), len(self.tokens)
        self.side, self.below = self.left + self.width + 1, self.top + self.height + 1
        self.across, self.down = self.side + SIDE + 1, self.below + 3

    def pixels(self, values: np.ndarray, scale: _Scale) -> np.ndarray:
        with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a script that neither font has is drawn as boxes
            self.figure = Figure((CELL * self.across, CELL * self.down), self.dpi)
            self._heading(scale.title)
            self._gates()
            image = self._grid().imshow(values[:MAX_ROWS, self.columns], scale.colors, scale.norm)
            self._strip().imshow(values.max(0, keepdims=True), scale.colors, scale.norm)
            bar = self._axes(self.side, self.below, SIDE, 1)
            self.figure.colorbar(
                image, bar, location="bottom", format="%g", ticks=scale.ticks, extend=scale.extend, extendfrac=0.3
            )
            canvas = FigureCanvasAgg(self.figure)
            canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    def _heading(self, title: str) -> None:
        total = len(self.result.tokens)
        self._text(0.5, 1, f"{title}: the first {MAX_ROWS} of {total} tokens" if total > MAX_ROWS else title, size=12)
        self._text(self.side - 1, 1, "copied", ha="right", **ORIGIN_STYLES[True])
        self._text(self.side, 1, "generated", **ORIGIN_STYLES[False])

    def _gates(self) -> None:
        self._text(self.side, self.top - 0.8, "p_gen, 0 to 1")
        axes = self._axes(self.side, self.top, SIDE, self.height)
        axes.set(xlim=(0, 1), ylim=(self.height - 0.5, -0.5))
        colors = [ORIGIN_STYLES[token.copied]["color"] for token in self.tokens]
        axes.hlines(range(self.height), 0, [token.p_gen for token in self.tokens], colors, linewidth=8)

    def _grid(self) -> Axes:
        for row, (token, label) in enumerate(zip(self.tokens, self.row_labels, strict=True)):
            self._text(self.left - 0.3, self.top + row + 0.5, label, ha="right", **ORIGIN_STYLES[token.copied])
        step = self.width / len(self.columns)
        for column, label in enumerate(self.column_labels):
            turn = {"ha": "center", "va": "bottom"} if is_wide(label) else {"rotation": 90, "rotation_mode": "anchor"}
            self._text(self.left + step * (column + 0.5), self.top - 0.3, label, **turn)
        axes = self._axes(self.left, self.top, self.width, self.height)
        gaps = np.flatnonzero(np.diff(self.columns) > 1) + 0.5
        axes.vlines(gaps, -0.5, self.height - 0.5, FAINT, "dotted", linewidth=0.7)
        return axes

    def _strip(self) -> Axes:
        count, shown = len(self.result.source_spans), len(self.columns)
        caption = f"Each of the {count} source tokens at its highest."
        if shown < count:
            caption += f" Above: the {shown} most attended, dotted at gaps."
        self._text(self.left, self.below + 1.9, caption, color=FAINT)
        return self._axes(self.left, self.below, self.width, 1)

    def _axes(self, left: float, top: float, width: float, height: float) -> Axes:
        box = (left / self.across, 1 - (top + height) / self.down, width / self.across, height / self.down)
        return self.figure.add_axes(box, xticks=[], yticks=[])

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x / self.across, 1 - y / self.down, text, **{"va": "center", **style})


def _label(text: str) -> str:
    return encodable(text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…")


def _room(labels: list[str]) -> float:
    """About how many cells the longest label needs."""
    return 1 + max(sum(0.7 if is_wide(c) or c.isupper() or c in "mw" else 0.44 for c in label) for label in labels)
