"""`export` and `serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pgn_tf.cli.options import SentenceRule
from pgn_tf.cli.terminal import say
from pgn_tf.loading import load_keras_model

Base = Annotated[Path, typer.Argument(help="The folder of a model's versions. Its last part is the model's name.")]


def export(
    run: Annotated[Path, typer.Argument(help="A run folder or a .keras file.")],
    base: Base,
    xla: Annotated[
        bool, typer.Option("--xla", help="Compile the search. The server must be started with XLA on.")
    ] = False,
    sentences: SentenceRule = None,
) -> None:
    """Write the next version of a SavedModel for TensorFlow Serving, and print its path."""
    model = load_keras_model(run)
    model.set_sentences(sentences or model.config.sentences)
    from pgn_tf.serving.export import export_next_version

    print(export_next_version(model, base, xla))


def serve(
    base: Base,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The gRPC port. 0 takes any free one.")] = 8500,
    rest_port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Also answer REST calls, on this port.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Anyone who can reach it can call the model.")
    ] = "127.0.0.1",
) -> None:
    """Answer TensorFlow Serving's calls on this machine, for development."""
    from pgn_tf.serving.server import LocalServer

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with LocalServer(base, host, port, rest_port) as server, suppress(KeyboardInterrupt):
        rest = f" and http://{server.rest_address}/v1/models/{server.name}" if server.rest_address else ""
        say(f"Serving grpc://{server.address}/{server.name}{rest}. Ctrl-C stops it.")
        server.wait()
