"""The `pgn-tf` command: arguments and printing only. A command imports TensorFlow when it runs, never before."""

import os
import sys
from typing import Annotated

import typer

from pgn_tf import __version__
from pgn_tf.cli import analysis, data, decoding, demo, serving, terminal, training
from pgn_tf.errors import InputError
from pgn_tf.runtime import process, registration

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (
    demo.demo,
    data.inspect,
    data.convert,
    training.train,
    decoding.summarize,
    decoding.score,
    analysis.evaluate,
    analysis.compare,
    analysis.explain,
    serving.export,
    serving.serve,
    training.import_checkpoint,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pgn-tf {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Train a pointer-generator summarizer on your own pairs, and serve it with TensorFlow Serving."""
    registration.require_tensorflow_backend()


def main() -> None:
    process.collect_garbage_rarely()
    if os.environ.get("PGN_TF_DEBUG"):
        return app(prog_name="pgn-tf")
    terminal.prepare()
    try:
        app(prog_name="pgn-tf")
    except (InputError, OSError) as error:
        terminal.say(f"Error: {error}")
        sys.exit(1)
