"""Writing a model as a SavedModel that stock TensorFlow Serving runs."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import pgn_tf
from pgn_tf.config import DecodingOptions
from pgn_tf.decoding import compiled
from pgn_tf.decoding.options import RARE_OPTIONS, defaults_input, uses_rare_options
from pgn_tf.decoding.pipeline import DECODE_SPEC, SCORE_SPEC, TEXT_SPEC, Pipeline, Tensors
from pgn_tf.errors import InputError
from pgn_tf.interface import signatures
from pgn_tf.interface.signatures import DEFAULT_SIGNATURE, OUTPUTS, SCORE_SIGNATURE, UNSET, Limits
from pgn_tf.modeling.network import Blocks
from pgn_tf.modeling.pointer_generator import PointerGenerator
from pgn_tf.serving import layout
from pgn_tf.serving.wire import predict_request
from pgn_tf.storage.files import draft_beside, flush_to_disk
from pgn_tf.text.tokenizer import most_bytes

LEAST_LIMITS = Limits(beam_size=16, max_length=256)
WARM_UP_TEXT = "The first request builds the graph, so the server sends it before any caller can. 第一个请求。"

Shapes = dict[str, list[int]]  # of one row of each output


def export(model: PointerGenerator, path: Path, xla: bool = False) -> None:
    """Writes the new folder `path`, which appears whole or not at all."""
    if not path.exists():
        with draft_beside(path) as draft:
            _write(model, draft, xla)
            if _claim(draft, path):
                return
    raise InputError(f"Cannot export to {path}: it exists, and a server may be using it. Choose a new version number.")


def export_next_version(model: PointerGenerator, base: Path, xla: bool = False) -> Path:
    """Writes `base/1`, or the number after the highest there. Exports that run at once get different numbers."""
    if base.is_file() or base.name.isdecimal() or (base / layout.GRAPH).exists():
        raise InputError(f"Cannot export into {base}: name a folder for numbered versions, such as models/pgn.")
    with draft_beside(base / "next") as draft:
        _write(model, draft, xla)
        while True:
            path = base / str(max(layout.versions(base), default=0) + 1)
            if _claim(draft, path):
                return path


def _claim(draft: Path, path: Path) -> bool:
    """Renames `draft`, unless another export got to `path` first: a rename never replaces a folder that has files."""
    try:
        draft.rename(path)
    except OSError:
        if path.exists():
            return False
        raise
    return True


def _write(model: PointerGenerator, folder: Path, xla: bool) -> None:
    # The root holds plain variables and no Keras object, which would bring the optimizer's state with it.
    root = tf.Module()
    root.weights = [variable.value for variable in model.network.variables]
    root.tables = [each.table for each in (model.vocabulary, model.reader.splitter) if each]
    blocks = Blocks(*(None if each is None else tf.Variable(each) for each in model.network.blocks()))
    root.blocks = [each for each in blocks if each is not None]
    pipeline = replace(model.pipeline(_limits(model)), blocks=blocks)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    try:
        tf.saved_model.save(root, str(folder), _signatures(pipeline, model.decoding, xla), options)
        (folder / layout.DESCRIPTION).parent.mkdir()
        _write_warm_up(folder / layout.WARM_UP, compiled.widths(model.config.max_source_length) if xla else [])
    except tf.errors.OpError as error:  # TensorFlow reports a full disk in this way, with the cause after the path.
        cause = error.message.splitlines()[0].rpartition("; ")[2].partition(" [Op:")[0]
        raise OSError(f"Cannot write an export in {folder.parent}: {cause}") from None
    (folder / layout.DESCRIPTION).write_text(_description(pipeline, model, xla).model_dump_json(indent=2), "utf-8")
    (folder / layout.WORDS).write_text(json.dumps(sorted(model.words)), "utf-8")
    flush_to_disk(folder)


def _limits(model: PointerGenerator) -> Limits:
    own = model.decoding
    return Limits(
        beam_size=max(LEAST_LIMITS.beam_size, own.beam_size, own.n_best),
        max_length=max(LEAST_LIMITS.max_length, model.config.max_target_length, own.max_length, own.min_length),
    )


def _signatures(pipeline: Pipeline, defaults: DecodingOptions, xla: bool) -> dict[str, Any]:
    """The signatures with options call one stored graph. Each pads only the outputs that it returns.

    Options change shapes, and XLA would stall to compile each new one. So only the default signature uses it.
    """
    beams, steps = pipeline.limits
    source = pipeline.reader.config.max_source_length
    shapes: Shapes = {
        **{
            name: []
            for name in ("summary", "score", "status", "confidence", "n_best_count", "token_count", "source_count")
        },
        **{name: [beams] for name in ("n_best_summaries", "n_best_scores")},
        **{name: [steps] for name in ("tokens", "copied", "p_gen", "log_probs")},
        "spans": [steps, 2],
        "source_spans": [source, 2],
        "attention": [steps, source],
    }
    score_shapes: Shapes = {"status": [], "token_count": []} | {
        name: [steps + 1] for name in ("tokens", "log_probs", "p_gen")
    }

    def search(pipeline: Pipeline, inputs: Tensors) -> Tensors:
        outputs = pipeline.decode(inputs | tf.nest.map_structure(tf.constant, defaults_input(defaults)))
        return {name: outputs[name] for name in shapes}

    decode = tf.function(partial(search, pipeline), autograph=False).get_concrete_function(DECODE_SPEC)

    def decode_by_default(inputs: Tensors) -> Tensors:
        rows = tf.shape(inputs["text"])
        inputs |= {name: tf.fill(rows, tf.constant(unset)) for name, unset in UNSET.items()}
        if not uses_rare_options({}, defaults):
            off = RARE_OPTIONS if defaults.no_repeat_ngram else (*RARE_OPTIONS, "no_repeat_ngram")
            inputs = {name: values for name, values in inputs.items() if name not in off}
        return search(replace(pipeline, xla=xla), inputs)

    def of(names: Iterable[str]) -> Shapes:
        return {name: shapes[name] for name in names}

    return {
        DEFAULT_SIGNATURE: _batchable(decode_by_default, TEXT_SPEC, of(OUTPUTS[DEFAULT_SIGNATURE])),
        **{name: _batchable(decode, DECODE_SPEC, of(OUTPUTS[name])) for name in OUTPUTS if name != DEFAULT_SIGNATURE},
        SCORE_SIGNATURE: _batchable(pipeline.score, SCORE_SPEC, score_shapes),
    }


def _batchable(graph: Callable[[Tensors], Tensors], spec: dict[str, tf.TensorSpec], shapes: Shapes) -> Any:
    """`graph` as the server's batching needs it: any number of rows, and every other dimension fixed."""

    def signature(**inputs: tf.Tensor) -> Tensors:
        rows = tf.size(inputs["text"])
        spare_row = [[0, tf.cast(rows == 0, tf.int32)]]  # The graph needs at least one row.
        outputs = graph({name: _pad(values, spare_row) for name, values in inputs.items()})
        return {name: _fixed(name, outputs[name][:rows], shape) for name, shape in shapes.items()}

    return tf.function(signature, autograph=False).get_concrete_function(**spec)


def _fixed(name: str, values: tf.Tensor, shape: list[int]) -> tf.Tensor:
    if shape:
        missing = [[0, size - tf.shape(values)[axis]] for axis, size in enumerate(shape, 1)]
        values = _pad(values, [[0, 0], *missing], -1 if name.endswith("spans") else 0)
    return tf.ensure_shape(values, [None, *shape])


def _pad(values: tf.Tensor, paddings: list[list[Any]], number: int = 0) -> tf.Tensor:
    return tf.pad(values, paddings, constant_values="" if values.dtype == tf.string else number)


def _description(pipeline: Pipeline, model: PointerGenerator, xla: bool) -> layout.Description:
    source_tokens = pipeline.reader.most_tokens
    return layout.Description(
        made_by={package.__name__: package.__version__ for package in (pgn_tf, tf, tensorflow_text)},
        xla=xla,
        calibrated=pipeline.calibration is not None,
        limits=layout.RowLimits(
            **pipeline.limits._asdict(),
            source_tokens=source_tokens,
            source_bytes=most_bytes(source_tokens),
            option_bytes=signatures.MAX_OPTION_BYTES,
        ),
        model=pipeline.reader.config,
        decoding=model.decoding,
        columns=model.columns,
    )


def _write_warm_up(path: Path, xla_widths: list[int]) -> None:
    """One row for each signature, which fits any batching config, and then each shape that XLA has to compile."""
    requests = [(name, signatures.request(name, [WARM_UP_TEXT])) for name in OUTPUTS]
    requests.append((SCORE_SIGNATURE, signatures.score_request([(WARM_UP_TEXT, WARM_UP_TEXT)])))
    for width, rows in product(xla_widths, (1, compiled.FEWEST_FOR_GROUP)):
        text = " ".join("." if place % 8 == 7 else f"W{place}" for place in range(width))
        requests.append((DEFAULT_SIGNATURE, signatures.request(DEFAULT_SIGNATURE, [text] * rows)))
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, inputs in requests:
            writer.write(PredictionLog(predict_log={"request": predict_request(name, inputs)}).SerializeToString())
