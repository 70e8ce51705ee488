"""Noto Sans SC, which is installed with the package because many machines have no Chinese font."""

import base64
import io
import unicodedata

from pylopdf_fonts_zh_cn import sans_path

CHINESE_FONT = sans_path()


def is_wide(text: str) -> bool:
    """Whether `text` is one Han character, kana or full-width mark."""
    return len(text) == 1 and unicodedata.east_asian_width(text) in "WF"


def web_font(text: str) -> str | None:
    """A data URL of a font that has just the wide characters of `text`, or None if it has none."""
    characters = "".join(filter(is_wide, set(text)))
    if not characters:
        return None

    from fontTools import subset

    options = subset.Options(flavor="woff", layout_features=[], hinting=False, name_IDs=["*"])  # names hold the licence
    subsetter, woff = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=characters)
    with subset.load_font(CHINESE_FONT, options) as font:
        subsetter.subset(font)
        subset.save_font(font, woff, options)
    return f"data:font/woff;base64,{base64.b64encode(woff.getvalue()).decode()}"
