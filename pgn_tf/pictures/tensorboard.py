"""A Keras callback that logs curves, dev ROUGE and pictures for TensorBoard."""

import html
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import keras
import tensorflow as tf

from pgn_tf.data.corpus import as_pairs
from pgn_tf.errors import InputError, InputWarning
from pgn_tf.evaluation import rouge
from pgn_tf.interface.results import Result, Status
from pgn_tf.pictures.reading import characters_read, encodable
from pgn_tf.storage.files import require_local

Logs = Mapping[str, float]

# The ROUGE sample's size depends on the model and not on the clock, so a resumed run continues the same curve.
FEWEST_PAIRS, MOST_PAIRS = 8, 200
SAMPLE_WORK = 10**10  # multiplications, which are about a second of searching on a CPU
ATTENTION_WORK = 30  # One tanh of the attention costs about this many multiplications.


class _Reading(NamedTuple):
    """An epoch's running means after some of its steps."""

    steps: int
    means: Logs
    time: float


class TensorBoard(keras.callbacks.Callback):
    """Logs the `fit` of a `PointerGenerator` to `log_dir/train` and `log_dir/dev`, by the optimizer's step.

    Args:
        log_dir: the folder to give to `tensorboard --logdir`. A resumed run can use it again.
        dev_pairs: the first of these give ROUGE, pictures and texts, after an epoch and at the end.
        examples: how many pairs are pictured.
        rouge_pairs: how many pairs are scored; by default 8 to 200, fewer for a larger model or longer texts.
        interval: seconds between two points of the training curves. A point is the mean since the one before.
        time_share: an epoch gets no ROUGE or pictures while logging has taken more than this share of training time.

    Example:
        model.fit(model.dataset(pairs), epochs=3, callbacks=[TensorBoard("logs", dev_pairs)])
    """

    def __init__(
        self,
        log_dir: str | PathLike[str],
        dev_pairs: Iterable[tuple[str, str]] = (),
        *,
        examples: int = 3,
        rouge_pairs: int | None = None,
        interval: float = 2.0,
        time_share: float = 0.03,
    ) -> None:
        super().__init__()
        if examples < 0 or (rouge_pairs is not None and rouge_pairs < 1):
            raise InputError("Option examples must be at least 0, and rouge_pairs at least 1.")
        usable = ((source, target) for source, target in as_pairs(dev_pairs) if source.strip() and target.strip())
        self.log_dir = Path(log_dir)
        require_local(self.log_dir)
        self.dev_pairs = list(islice(usable, max(examples, rouge_pairs or MOST_PAIRS)))
        self.examples = examples
        self.rouge_pairs = rouge_pairs
        self.interval = interval
        self.time_share = time_share
        self.seconds_logging = self.seconds_training = 0.0  # over every `fit` that had this callback

    def on_train_begin(self, logs: Logs | None = None) -> None:
        # Only the chief has writers. It reads its own copy of the variables, so it starts no collective op.
        strategy = self.model.distribute_strategy
        chief = strategy.cluster_resolver is None or strategy.extended.should_save_summary
        runs = ("train", "dev") if chief else ()
        self._writers = {run: tf.summary.create_file_writer(str(self.log_dir / run), max_queue=100) for run in runs}
        self._sampled_step: int | None = None

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch_began = time.monotonic()
        self._plotted = self._latest = _Reading(0, {}, self._epoch_began)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._latest = _Reading(batch + 1, logs or {}, time.monotonic())
        if self._latest.time - self._plotted.time >= self.interval:
            self._log_recent_steps()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.seconds_training += time.monotonic() - self._epoch_began
        self._log_recent_steps()
        if self._writers:
            with self._writing("dev"):
                dev = {name[4:]: value for name, value in (logs or {}).items() if name.startswith("val_")}
                _scalars("model", dev)
        if self.seconds_logging <= self.time_share * self.seconds_training:
            self._log_sample()

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._log_sample()
        for writer in self._writers.values():
            writer.close()

    def _log_recent_steps(self) -> None:
        before, now = self._plotted, self._latest
        if not self._writers or now.steps == before.steps:
            return
        self._plotted, steps = now, now.steps - before.steps
        recent = {
            name: (mean * now.steps - before.means.get(name, 0) * before.steps) / steps
            for name, mean in now.means.items()
        }
        with self._writing("train"):
            optimizer = {
                "learning_rate": tf.convert_to_tensor(self.model.optimizer.learning_rate),
                "gradient_norm": recent.pop("gradient_norm"),
                "tokens_per_second": recent.pop("tokens") * steps / (now.time - before.time),
            }
            _scalars("optimizer", optimizer)
            _scalars("model", recent)

    def _log_sample(self) -> None:
        if not self._writers or not self.dev_pairs or self._sampled_step == self._step():
            return
        self._sampled_step, scored = self._step(), self.rouge_pairs or self._affordable_pairs()
        sources, references = zip(*self.dev_pairs[: max(scored, self.examples)], strict=True)
        with self._writing("dev"):
            try:
                results = self.model.decode(sources, detail="attention")
            except InputError as error:  # Missing pictures are no reason to stop training.
                warnings.warn(f"TensorBoard gets no ROUGE or pictures. {error}", InputWarning, stacklevel=1)
                return
            _scalars("rouge", rouge([result.summary for result in results[:scored]], references[:scored]))
            for number, (result, reference) in enumerate(zip(results[: self.examples], references, strict=False), 1):
                _example(f"example_{number}", result, reference)

    def _affordable_pairs(self) -> int:
        config, decoding = self.model.config, self.model.decoding
        generator = config.decoder_size * config.generator_size
        attention = ATTENTION_WORK * config.attention_size * config.max_source_length
        work = decoding.max_length * decoding.beam_size * (generator + attention)
        return min(max(SAMPLE_WORK // work, FEWEST_PAIRS), MOST_PAIRS)

    def _step(self) -> int:
        return int(self.model.optimizer.iterations.numpy())

    @contextmanager
    def _writing(self, run: str) -> Iterator[None]:
        """Sends summaries to `run` at the current step, and counts the time."""
        start = time.monotonic()
        with self._writers[run].as_default(self._step()):  # This flushes when it ends.
            yield
        self.seconds_logging += time.monotonic() - start


def _scalars(group: str, values: Logs) -> None:
    for name, value in values.items():
        tf.summary.scalar(f"{group}/{name}", value)


def _example(group: str, result: Result, reference: str) -> None:
    from pgn_tf.pictures.figures import attention_image, coverage_image  # Matplotlib is slow to import

    source = result.source[: characters_read(result)] + (" […]" if result.status is Status.SOURCE_CUT else "")
    texts = {"Summary": result.summary, "Reference": reference, "Source": source}
    tf.summary.text(f"{group}/text", "\n\n".join(_paragraph(name, text) for name, text in texts.items()))
    if result.tokens:
        tf.summary.image(f"{group}/attention", attention_image(result)[None])
        tf.summary.image(f"{group}/coverage", coverage_image(result)[None])


def _paragraph(name: str, text: str) -> str:
    """TensorBoard reads text as Markdown, but leaves alone what is inside a block of HTML on one line."""
    return encodable(f"<p><strong>{name}:</strong> {html.escape(' '.join(text.split()))}</p>")
