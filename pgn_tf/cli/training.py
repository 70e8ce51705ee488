"""`train` and `import-checkpoint`."""

from pathlib import Path
from typing import Annotated

import typer

from pgn_tf.cli import terminal
from pgn_tf.cli.options import Data, Dev, Given, read_config_file, with_flags
from pgn_tf.config import DecodingOptions, ModelConfig, RunOptions, Settings, TrainingConfig
from pgn_tf.data.corpus import ReadOptions, read_pairs

Run = Annotated[Path, typer.Option("--out", help="The run's folder.")]
GROUPS: dict[str, type[Settings]] = {
    "run": RunOptions,
    "reading": ReadOptions,
    "model": ModelConfig,
    "training": TrainingConfig,
    "decoding": DecodingOptions,
}


@with_flags(**GROUPS)
def train(
    data: Data,
    out: Run,
    run: Given,
    reading: Given,
    model: Given,
    training: Given,
    decoding: Given,
    dev: Dev = None,
    config: Annotated[Path | None, typer.Option(help="A TOML or JSON file of options. Flags override it.")] = None,
) -> None:
    """Train a model. What you leave unset is chosen from the data, and the same command again resumes."""
    settings = (
        (read_config_file(config, GROUPS.values()) if config else {}) | run | reading | model | training | decoding
    )
    reading = {name: settings.pop(name) for name in ReadOptions.pick(settings)}
    pairs, dev_pairs = read_pairs(data, **reading), read_pairs(dev, **reading) if dev else None
    from pgn_tf.training import checkpoints, trainer

    try:
        trainer.train(pairs, out, dev_pairs, started=terminal.STARTED, **settings)
    except checkpoints.Interrupted as interruption:
        terminal.say(str(interruption))
        raise typer.Exit(128 + interruption.signal_number) from None


def import_checkpoint(
    prefix: Annotated[Path, typer.Argument(help="Such as log/train/model.ckpt-238410.")],
    vocab: Annotated[Path, typer.Option(help="The vocab file that the model was trained with.")],
    out: Run,
    python3: Annotated[bool, typer.Option("--python3", help="It was trained by a Python 3 port.")] = False,
) -> None:
    """Turn a TensorFlow 1 checkpoint of the 2017 code into a run."""
    from pgn_tf.see2017 import importer

    terminal.say("\n".join(importer.import_checkpoint(prefix, vocab, out, python3)))
