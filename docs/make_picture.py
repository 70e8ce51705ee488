"""Draws a model's attention over a text, as the README shows it."""

import sys
from pathlib import Path

import typer
from matplotlib.image import imsave

import pgn_tf
from pgn_tf.pictures.figures import attention_image


def main(model: str, text_file: Path, png: Path) -> None:
    """Summarizes TEXT_FILE with MODEL, prints the summary, and writes its heat map to PNG."""
    try:
        [result] = pgn_tf.load(model).decode([text_file.read_text(encoding="utf-8")], detail="attention")
        imsave(png, attention_image(result, dpi=150))
    except (pgn_tf.InputError, OSError) as error:
        sys.exit(str(error))
    print(result.summary)


if __name__ == "__main__":
    typer.run(main)
