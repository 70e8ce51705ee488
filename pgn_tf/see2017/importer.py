"""Turning a TensorFlow 1 checkpoint of the 2017 code (github.com/abisee/pointer-generator) into a run."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from pgn_tf.config import DecodingOptions, ModelConfig, TrainingConfig
from pgn_tf.errors import InputError
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.see2017.preset import PRESET
from pgn_tf.see2017.vocabulary_file import read_words
from pgn_tf.storage.run_folder import RunFolder
from pgn_tf.text.vocabulary import SPECIAL_TOKENS, Vocabulary

DECODER = "decoder/attention_decoder"
GATE = f"{DECODER}/calculate_pgen/Linear"
COVERAGE = f"{DECODER}/coverage/w_c"


class Origin(NamedTuple):
    """Where one of our variables comes from."""

    variable: keras.Variable
    names: tuple[str, ...] | str  # several are stacked as rows
    arrange: Callable[[np.ndarray], np.ndarray] = np.asarray
    offset: Any = 0.0  # added to the weights, and not to their Adagrad accumulators


class Checkpoint:
    def __init__(self, prefix: Path) -> None:
        self.prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(prefix))
        try:
            self._reader = tf.train.load_checkpoint(self.prefix)
        except tf.errors.OpError, ValueError, RuntimeError:
            raise InputError(f"{prefix} is not a TensorFlow checkpoint, such as log/train/model.ckpt-1000.") from None
        # Before TensorFlow 1.2 an LSTM's kernel and bias were called weights and biases.
        self._names = {
            name.removeprefix("seq2seq/").replace("/weights", "/kernel").replace("/biases", "/bias"): name
            for name in self._reader.get_variable_to_shape_map()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise InputError(f"{self.prefix} is not a checkpoint of the 2017 code: it has no seq2seq/{name}.")
        try:
            return self._reader.get_tensor(self._names[name])
        except tf.errors.OpError, IndexError, RuntimeError:
            raise InputError(f"The data file of {self.prefix} is missing or damaged.") from None


def import_checkpoint(prefix: Path, vocabulary_file: Path, out: Path, python3: bool = False) -> list[str]:
    """Writes the run `out`, and returns what its user should know."""
    checkpoint = Checkpoint(prefix)
    (size, embedding), hidden = checkpoint["embedding/embedding"].shape, len(checkpoint["output_projection/w"])
    needed = size - len(SPECIAL_TOKENS)
    words, disputed = read_words(vocabulary_file, needed, python3)
    if len(words) < needed:
        raise InputError(
            f"{vocabulary_file} has {len(words):,} words, but the checkpoint's vocabulary of {size:,} needs "
            f"{needed:,} besides the special tokens. Use the file that the model was trained with."
        )
    settings = PRESET | {
        "weight_decay": 0.0,
        "omission_penalty": 0.0,
        "splitting": "whitespace",
        "fold_case": False,
        "embedding_size": embedding,
        "encoder_size": hidden,
        "decoder_size": hidden,
        "attention_size": 2 * hidden,
        "generator_size": size,
        "pointer": f"{GATE}/Matrix" in checkpoint,
        "coverage": COVERAGE in checkpoint,
    }
    groups: Any = (group.parse(group.pick(settings)) for group in (ModelConfig, TrainingConfig, DecodingOptions))
    model = PointerGenerator(Vocabulary.of_words(words), *groups)
    model.compile()
    _copy_weights(checkpoint, model)

    run = RunFolder(out)
    with run.locked():
        if run.exists():
            raise InputError(f"{out} already holds a run. Choose another --out.")
        run.create(model)
    switches = ", ".join(f"{name} {'on' if settings[name] else 'off'}" for name in ("pointer", "coverage"))
    notes = [
        f"Imported into {out}: vocabulary {size:,}, embedding {embedding}, hidden {hidden}, {switches}.",
        "This model reads text as it was trained: already tokenized (and lower-cased, if its data was), and split "
        "on whitespace. A checkpoint holds no lengths, so it reads 400 tokens and writes 35 to 100, as the paper did.",
    ]
    if disputed:
        notes.append(
            f"Line {disputed[0]} of {vocabulary_file} holds a non-ASCII space, which Python 2 and 3 read differently. "
            f"It was read as by Python {3 if python3 else 2}; if the model was trained under the other, import it "
            f"{'without' if python3 else 'with'} --python3."
        )
    return notes


def _copy_weights(checkpoint: Checkpoint, model: PointerGenerator) -> None:
    accumulators = dict(zip(map(id, model.trainable_variables), model.optimizer.variables[2:], strict=True))
    for variable, given, arrange, offset in _origins(model):
        names = (given,) if isinstance(given, str) else given
        where, parts = f"{checkpoint.prefix}: seq2seq/{names[0]}", [checkpoint[name] for name in names]
        try:
            weights = arrange(np.vstack(parts)).reshape(variable.shape) + offset
        except ValueError:
            raise InputError(f"{where} has a shape that the 2017 code never gives.") from None
        if not np.isfinite(weights).all():
            raise InputError(f"{where} holds NaN or infinity. Use an earlier checkpoint.")
        variable.assign(weights)
        if all(f"{name}/Adagrad" in checkpoint for name in names):
            sums = np.vstack([checkpoint[f"{name}/Adagrad"] for name in names])
            accumulators[id(variable)].assign(arrange(sums).reshape(variable.shape))


def _origins(model: PointerGenerator) -> list[Origin]:
    network, config = model.network, model.config
    encoder, cell, attention = network.encoder, network.cell, network.cell.attention
    embedding, hidden = config.embedding_size, config.decoder_size
    forget_bias = np.repeat([0.0, 1.0, 0.0, 0.0], hidden)  # TensorFlow 1 adds it at run time

    def gates(values: np.ndarray) -> np.ndarray:
        i, candidate, f, o = np.split(values, 4, axis=-1)
        return np.concatenate([i, f, candidate, o], -1)

    def linear(layer: keras.layers.Dense, name: str, arrange: Any = np.asarray) -> list[Origin]:
        return [Origin(layer.kernel, f"{name}/Matrix", arrange), Origin(layer.bias, f"{name}/Bias")]

    origins = [
        Origin(network.embeddings, "embedding/embedding"),
        Origin(encoder.hidden_bridge.kernel, "reduce_final_st/w_reduce_h"),
        Origin(encoder.hidden_bridge.bias, "reduce_final_st/bias_reduce_h"),
        Origin(encoder.cell_bridge.kernel, "reduce_final_st/w_reduce_c"),
        Origin(encoder.cell_bridge.bias, "reduce_final_st/bias_reduce_c"),
        *linear(cell.input_projection, f"{DECODER}/Linear"),
        Origin(cell.lstm.kernel, f"{DECODER}/lstm_cell/kernel", gates),
        Origin(cell.lstm.bias, f"{DECODER}/lstm_cell/bias", gates, forget_bias),
        Origin(attention.key_projection.kernel, f"{DECODER}/W_h"),
        *linear(attention.query_projection, f"{DECODER}/Attention/Linear"),
        Origin(attention.v, f"{DECODER}/v"),
        # The 2017 layer reads [hidden ; context], and ours reads [context ; hidden].
        *linear(cell.output_projection, f"{DECODER}/AttnOutputProjection/Linear", lambda w: np.roll(w, -hidden, 0)),
        Origin(network.generator.kernel, ("output_projection/w", "output_projection/v")),
    ]
    for side, direction in enumerate(("fw", "bw")):
        name = f"encoder/bidirectional_rnn/{direction}/lstm_cell"
        origins += [
            Origin(encoder.kernels[side], f"{name}/kernel", lambda w: gates(w[:embedding])),
            Origin(encoder.recurrent_kernels[side], f"{name}/kernel", lambda w: gates(w[embedding:])),
            Origin(encoder.biases[side], f"{name}/bias", gates, forget_bias),
        ]
    if config.pointer:
        origins += linear(cell.gate, GATE)
    if config.coverage:
        origins.append(Origin(attention.w_c, COVERAGE))
    return origins
