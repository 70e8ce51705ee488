"""Running an export in this process, the way TensorFlow Serving does: as a graph in a session."""

import hashlib
import json
import math
import re
from os import PathLike
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's ops)
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from pgn_tf.errors import InputError
from pgn_tf.interface.signatures import Arrays
from pgn_tf.interface.summarizer import Summarizer
from pgn_tf.interface.workers import Origin, refuse_after_fork, sendable
from pgn_tf.runtime.private_names import is_stateful
from pgn_tf.serving import layout, wire

INITIALIZER = "__saved_model_init_op"

# Ops with side effects are "stateful". These ones touch only the model's own variables and table.
HARMLESS_STATEFUL_OPS = {
    *("VarHandleOp", "VarIsInitializedOp", "ReadVariableOp", "AssignVariableOp", "ResourceGather", "RestoreV2"),
    *("HashTableV2", "LookupTableImportV2", "LookupTableFindV2", "WordpieceTokenizeWithOffsets"),
    *("StatefulPartitionedCall", "While", "If", "Assert"),
}
# Some ops reach files or Python without being stateful.
OUTWARD_OPS = re.compile("File|Debug|PyFunc|Dataset|ImmutableConst|Remap")


class Export(Summarizer):
    """An exported model, opened from a version's folder or as the newest version in a base folder.

    No Python from the export is run, and a graph that would write files or use the network is refused.

    Attributes:
        folder: The version that was opened.
        config, decoding, columns: The model's settings, its default search options, and the columns it was trained on.
        words: Its vocabulary.
        xla: Whether its search is compiled.
        signatures: The `SignatureDef` of each signature.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        refuse_after_fork()
        self.folder = _version_folder(Path(path))
        try:
            description = layout.Description.read(self.folder)
            self.config, self.decoding = description.model, description.decoding
            self.columns, self.xla = description.columns, description.xla
            self.words = frozenset(json.loads((self.folder / layout.WORDS).read_bytes()))
            (meta_graph,) = SavedModel.FromString((self.folder / layout.GRAPH).read_bytes()).meta_graphs
            index = (self.folder / f"{layout.VARIABLES}.index").read_bytes()  # It has each variable's checksum.
            self.origin = Origin(Export, self.folder.resolve(), hashlib.sha256(index).hexdigest())
            self.signatures = {name: each for name, each in meta_graph.signature_def.items() if name != INITIALIZER}
            self._session = _restore(meta_graph, self.folder)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AssertionError, DecodeError, tf.errors.OpError) as error:
            raise InputError(
                f"The export {self.folder} is damaged. Copy or export it again. ({error!s:.200})"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return sendable(self.origin)

    def warm_up(self) -> None:
        """Answers the requests that the real server answers before any caller's, so that no later call stalls."""
        for record in tf.data.TFRecordDataset(str(self.folder / layout.WARM_UP)).as_numpy_iterator():
            request = PredictionLog.FromString(record).predict_log.request
            self.run_signature(request.model_spec.signature_name, wire.to_arrays(request.inputs))

    def run_signature(self, signature: str, inputs: Arrays, timeout: float | None = None) -> Arrays:
        """After `timeout` seconds the search is interrupted with a `tf.errors.DeadlineExceededError`."""
        refuse_after_fork()
        if not (tensors := self.signatures.get(signature)):
            raise InputError(f"The export {self.folder} has no signature {signature}. Export the model again.")
        return self._session.run(
            {name: tensor.name for name, tensor in tensors.outputs.items()},
            {tensor.name: inputs[name] for name, tensor in tensors.inputs.items()},
            None if timeout is None else tf.compat.v1.RunOptions(timeout_in_ms=max(1, math.ceil(timeout * 1000))),
        )


def _version_folder(path: Path) -> Path:
    numbered = {} if (path / layout.GRAPH).exists() else layout.versions(path)
    whole = [number for number, folder in numbered.items() if layout.is_export(folder)]
    folder = numbered[max(whole)] if whole else path
    if not layout.is_export(folder):
        raise InputError(
            f"{path} is neither a run folder nor an export of pgn_tf: there is no {folder / layout.DESCRIPTION}."
        )
    return folder


def _restore(meta_graph: tf.compat.v1.MetaGraphDef, folder: Path) -> tf.compat.v1.Session:
    """Unlike `tf.saved_model.load`, this rebuilds no Python objects."""
    graph_def, saver = meta_graph.graph_def, meta_graph.saver_def
    _remove_call(graph_def, saver.save_tensor_name)  # Every SavedModel has a call that saves its variables.
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    if refused := sorted(filter(_reaches_outside, {node.op for nodes in bodies for node in nodes})):
        raise InputError(f"Refused to load {folder}: its graph uses {', '.join(refused)}, which no export needs.")

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    session = tf.compat.v1.Session(graph=graph)
    fill_table = meta_graph.signature_def[INITIALIZER].outputs[INITIALIZER].name
    session.run([saver.restore_op_name, fill_table], {saver.filename_tensor_name: bytes(folder / layout.VARIABLES)})
    return session


def _remove_call(graph_def: tf.compat.v1.GraphDef, output: str) -> None:
    """Removes the node that gives `output`, and the function that it calls."""
    functions = graph_def.library.function
    (node,) = [node for node in graph_def.node if f"{node.name}:0" == output]
    (function,) = [function for function in functions if function.signature.name == node.attr["f"].func.name]
    graph_def.node.remove(node)
    functions.remove(function)


def _reaches_outside(op: str) -> bool:
    return bool(OUTWARD_OPS.search(op) or (is_stateful(op) and op not in HARMLESS_STATEFUL_OPS))
