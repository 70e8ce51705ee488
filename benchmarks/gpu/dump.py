"""TensorFlow's side of the GPU check: the product's programs, their inputs, and their results without XLA."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.common import workloads
from benchmarks.gpu.program import SAMPLE_SIZE, Program, Seeded, sample
from benchmarks.gpu.workloads import WORKLOADS
from pgn_tf import PointerGenerator
from pgn_tf.data.batching import Batch
from pgn_tf.decoding.options import defaults_input, resolve
from pgn_tf.decoding.pipeline import Tensors, source_arrays
from pgn_tf.decoding.search.beam import beam_search
from pgn_tf.decoding.search.step import Sizes
from pgn_tf.interface import signatures

MAX_MIB = 64 / len(WORKLOADS)  # for each workload
HOST_CALLBACK = re.compile(r"hlo\.(send|recv|infeed|outfeed|custom_call)\b.{0,80}")  # every way out of a program
UPDATED_PARAMETER = re.compile(r"parameter_number = (\d+)")  # in the list of outputs that overwrite an input

tf.config.set_visible_devices([], "GPU")
tf.config.experimental.enable_tensor_float_32_execution(False)  # marks each product's precision as HIGHEST


def dump(workload: workloads.Workload, folder: Path) -> None:
    pairs = workload.pairs(workload.batch)
    model = build_model(workload, pairs)
    dataset = model.dataset(pairs)
    search_program(model, pairs).save(folder / "search")
    training_program(model, dataset).save(folder / "training")
    mib = sum(file.stat().st_size for file in folder.glob("*/*")) / 2**20
    print(f"{folder}: {mib:.1f} MiB, no host callbacks")
    if mib > MAX_MIB:
        sys.exit(f"That is over the limit of {MAX_MIB:g} MiB.")


def build_model(workload: workloads.Workload, pairs: list[tuple[str, str]]) -> PointerGenerator:
    model = PointerGenerator.from_pairs(pairs, **workload.settings())
    model.compile(jit_compile=True)
    random = np.random.default_rng(0)
    for weight in model.trainable_variables:
        if not weight.numpy().any():  # a zero would hide a fault in what it multiplies, such as the coverage
            weight.assign(random.normal(0, 0.1, weight.shape))
    for weight in (model.network.embeddings, model.network.generator.kernel):
        weight.assign(random.normal(0, 1, weight.shape))  # with small ones, every summary repeats the commonest word
    return model


def training_program(model: PointerGenerator, dataset: tf.data.Dataset) -> Program:
    def step(batch: Batch) -> Tensors:
        model.distribute_strategy.run(tf.autograph.experimental.do_not_convert(model.train_step), (batch,))
        return {mean.name: mean.result() for mean in model.metrics}

    return record(model, step, dataset.get_single_element(), dataset.element_spec)


def search_program(model: PointerGenerator, pairs: list[tuple[str, str]]) -> Program:
    pipeline, texts = replace(model.pipeline(), xla=True), [source for source, _ in pairs]
    source = model.reader.read(texts, find_units=True)
    request = signatures.request("n_best", texts) | defaults_input(model.decoding)
    options = resolve(tf.nest.map_structure(tf.constant, request), pipeline.limits, model.reader, source).options
    sizes = [int(size) for size in Sizes.of(options)]

    # What the model does not use is None, which cannot be an argument of a compiled function.
    given = (source_arrays(source, model.config), options)
    tensors = {f"{index:02}": value for index, value in enumerate(tf.nest.flatten(given)) if value is not None}

    def search(inputs: Tensors) -> Tensors:
        values = [inputs.get(f"{index:02}") for index in range(len(tf.nest.flatten(given)))]
        constants = Sizes(*map(tf.constant, sizes))
        return pipeline.search_ids(
            partial(beam_search, shrink=False), *tf.nest.pack_sequence_as(given, values), constants
        )[0]._asdict()

    any_size = {name: tf.TensorSpec([None] * value.ndim, value.dtype) for name, value in tensors.items()}
    return record(model, search, tensors, any_size)  # traced as an export is


def record(model: PointerGenerator, function: Callable[[Any], Tensors], arguments: Any, spec: Any) -> Program:
    """XLA takes the arguments, then the variables, and gives the results, then the variables that it updates."""
    compiled = tf.function(function, [spec], jit_compile=True, autograph=False)
    text = compiled.experimental_get_compiler_ir(arguments)(stage="stablehlo")
    if callback := HOST_CALLBACK.search(text):
        sys.exit(f"The {function.__name__} holds a host callback: {callback[0]}")

    by_handle = {
        id(v.value.handle): v for v in (*model.variables, *model.optimizer.variables, *model.metrics_variables)
    }
    captured = [by_handle[id(handle)] for handle in compiled.get_concrete_function().captured_inputs]
    variables = {f"{variable.path} ({index})": variable for index, variable in enumerate(captured)}
    inputs = {".".join(map(str, path)): value.numpy() for path, value in keras.tree.flatten_with_path(arguments)}
    for seed, (name, variable) in enumerate(variables.items()):
        inputs[name] = value = np.array(variable)
        if value.size > SAMPLE_SIZE:
            inputs[name] = Seeded(seed, value.mean(dtype=float), value.std(dtype=float), value.shape)
            variable.assign(inputs[name].array())

    results = tf.function(function, [spec], autograph=False)(arguments)
    outputs = {name: results[name].numpy() for name in sorted(results)}
    updated = [list(inputs)[int(number)] for number in UPDATED_PARAMETER.findall(text)]
    return Program(text, inputs, outputs | {name: sample(np.array(variables[name])) for name in updated})
