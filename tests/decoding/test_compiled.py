import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from pgn_tf.decoding import compiled
from pgn_tf.decoding.options import defaults_input, resolve
from pgn_tf.decoding.pipeline import source_arrays
from pgn_tf.interface import signatures
from pgn_tf.serving import export, wire
from tests.tiny import tiny_model


@pytest.mark.parametrize("longest", [40, 130, 400])
def test_the_warm_up_holds_every_shape_that_a_later_call_needs(longest, tmp_path):
    model = tiny_model(max_source_length=longest)

    def shapes_for(texts):
        """What XLA compiles for: the shape of a group's sources, and the sizes of its search."""
        source = model.reader.read(signatures.text_array(texts), find_units=True)
        inputs = tf.nest.map_structure(
            tf.constant, signatures.request("n_best", texts) | defaults_input(model.decoding)
        )
        options, _, _, asked = resolve(inputs, model.pipeline().limits, model.reader, source)
        ids, shapes = compiled.in_fixed_shapes(echo, source_arrays(source, model.config), options, longest)
        np.testing.assert_array_equal(ids[:, : source.ids.shape[1]], source.ids)
        return {(*shape, *map(int, asked)) for shape in shapes.numpy().tolist()}

    def echo(source, options):
        return source.ids, tf.shape(source.ids) + tf.zeros_like(source.ids[:, :1])

    export._write_warm_up(tmp_path / "warm_up", compiled.widths(longest))
    records = tf.data.TFRecordDataset(str(tmp_path / "warm_up")).as_numpy_iterator()
    requests = [PredictionLog.FromString(record).predict_log.request for record in records]
    by_default = [each for each in requests if each.model_spec.signature_name == signatures.DEFAULT_SIGNATURE]
    warm = set().union(*(shapes_for([*map(bytes.decode, wire.to_arrays(each.inputs)["text"])]) for each in by_default))
    assert len(warm) <= 6

    random = np.random.default_rng(longest)
    for count in (1, 3, 4, 33):
        assert shapes_for(["b c " * n for n in random.integers(0, random.integers(1, longest), count)]) <= warm
