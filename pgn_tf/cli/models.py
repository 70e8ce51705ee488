"""Opening the model that a command names, and telling the user what became of the input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pgn_tf.cli.terminal import say
from pgn_tf.config import UNSEGMENTED_CHINESE, Sentences
from pgn_tf.errors import InputError
from pgn_tf.interface.results import Result, Status
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.loading import is_export, is_server, load
from pgn_tf.runtime import process

SERVER_SECONDS = 10
# Tracing and optimizing the search take longer than running this much of it op by op.
MOST_UNTRACED_TEXTS, MOST_UNTRACED_STEPS = 8, 50


def open_model(model: str, sentences: Sentences | None = None) -> Summarizer:
    """Gives a server that was started a moment ago time to load, and gives up on one that is not there."""
    if sentences and (is_server(model) or is_export(model)):
        raise InputError("An export's rule for sentences is fixed. Export the run again, with --sentences.")
    if not is_server(model) and Path(model).exists():
        process.import_keras_without_plots()
    summarizer: Any = load(model)
    if sentences:
        summarizer.set_sentences(sentences)
    if is_server(model):
        try:
            summarizer.wait_until_ready(SERVER_SECONDS)
        except ConnectionError as error:  # Any other trouble is left to the first call, which may outlast it.
            if error.code.name == "UNAVAILABLE":  # type: ignore[attr-defined]
                raise
    return summarizer


@contextmanager
def untraced_if_brief(summarizer: Summarizer, texts: int, options: dict[str, Any]) -> Iterator[None]:
    """For a command's first search, which may well be its only one."""
    steps = max(options.get("max_length") or summarizer.decoding.max_length, options.get("min_length") or 0)
    is_brief = texts <= min(MOST_UNTRACED_TEXTS, options["batch_size"]) and steps <= MOST_UNTRACED_STEPS
    if not (is_brief and hasattr(summarizer, "run_search")):
        yield
        return
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


class Notes:
    """What the user should hear about the input, once, at the end."""

    def __init__(self, summarizer: Summarizer) -> None:
        config = getattr(summarizer, "config", None)  # A client does not know it.
        self._splits_on_whitespace = config is not None and config.splitting == "whitespace"
        is_window = config and not config.rank_passages
        self._limit = f"the model's {config.max_source_length} tokens" if config and is_window else "the model's limit"
        self._cut = self._unsegmented = self._withheld = 0

    def count(self, results: list[Result]) -> list[Result]:
        self._cut += sum(result.status is Status.SOURCE_CUT for result in results)
        self._withheld += sum(result.status is Status.WITHHELD for result in results)
        if self._splits_on_whitespace:
            self._unsegmented += sum(bool(UNSEGMENTED_CHINESE.search(result.source)) for result in results)
        return results

    def say(self) -> None:
        if self._cut:
            say(f"Sources cut to {self._limit}: {self._cut:,}.")
        if self._withheld:
            say(f"Summaries withheld for low confidence: {self._withheld:,}.")
        if self._unsegmented:
            say(f"Sources with unsegmented Chinese: {self._unsegmented:,}. This model needs spaces between words.")
