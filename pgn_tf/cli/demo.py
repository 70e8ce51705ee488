"""`demo`: the whole path, from pairs to a gRPC call."""

import tempfile
from pathlib import Path
from typing import Annotated

import rich
import typer
from rich.text import Text

from pgn_tf.cli.terminal import say
from pgn_tf.loading import load_keras_model
from pgn_tf.synthetic import synthetic_pairs

STEPS = 300
SIZES = {"embedding_size": 32, "encoder_size": 32, "decoder_size": 64, "attention_size": 32}


def demo(out: Annotated[Path | None, typer.Option(help="Keep the run and the export in this folder.")] = None) -> None:
    """Train on synthetic news, export, serve, and summarize over gRPC."""
    say("The data is synthetic: news items made from templates, with every name drawn at random.")
    from pgn_tf.serving.client import Client
    from pgn_tf.serving.export import export_next_version
    from pgn_tf.serving.server import LocalServer
    from pgn_tf.training.trainer import train

    with tempfile.TemporaryDirectory() as scratch:
        run, base = (out or Path(scratch)) / "run", (out or Path(scratch)) / "models" / "pgn"
        settings = {"steps": STEPS, "learning_rate": 0.01, "tensorboard": out is not None, **SIZES}
        train(synthetic_pairs(5000), run, **settings)  # type: ignore[arg-type]
        model = load_keras_model(run)
        say(f"Exported {export_next_version(model, base)}.")
        with LocalServer(base) as server, Client(server.address, server.name) as client:
            say(f"Calling grpc://{server.address}/{server.name} with new texts.")
            results = client.decode([source for source, _ in synthetic_pairs(5, seed=1)])

    for result in results:
        words = [Text(f"[{token.text}]", "bold green") if token.copied else Text(token.text) for token in result.tokens]
        unseen = [token.text for token in result.tokens if token.text.casefold() not in model.words]
        rich.print(
            Text(f"\nText:     {result.source}\nSummary:  {result.summary}   (confidence {result.confidence:.2f})")
        )
        rich.print(
            Text("Copied:   ") + Text(" ").join(words) + Text(f"   (not in the vocabulary: {', '.join(unseen)})")
        )
