"""All that a `.keras` file holds of a model besides its weights. A change here takes a new format version."""

from collections.abc import Callable
from typing import Any

from pgn_tf.config import DecodingOptions, ModelConfig, TrainingConfig
from pgn_tf.data.read_options import TrainedColumns
from pgn_tf.decoding.confidence import Calibration
from pgn_tf.pretrained.encoder import EncoderSpec
from pgn_tf.storage import formats
from pgn_tf.storage.run_folder import Model
from pgn_tf.text.ranker import Ranker
from pgn_tf.text.vocabulary import Vocabulary


def config_of(model: Model) -> dict[str, Any]:
    return {
        "format_version": formats.MODEL.version,
        "name": model.name,
        "dtype": model.dtype_policy.name,
        "vocabulary": model.vocabulary.get_config(),
        "model": model.config.model_dump(mode="json"),
        "training": model.training_config.model_dump(mode="json"),
        "decoding": model.decoding.model_dump(mode="json"),
        "calibration": model.calibration and model.calibration.model_dump_json(),
        "ranker": model.ranker and model.ranker.to_text(),
        "pretrained": model.pretrained and model.pretrained.model_dump_json(),
        "columns": model.columns.model_dump(mode="json"),
    }


def restored(construct: Callable[..., Model], config: dict[str, Any]) -> Model:
    """The model that `config_of` described, in this release or an earlier one."""
    config = formats.MODEL.upgrade(config, "This model")
    model = construct(
        Vocabulary.from_config(config["vocabulary"]),
        ModelConfig.parse(config["model"]),
        TrainingConfig.parse(config["training"]),
        DecodingOptions.parse(config["decoding"]),
        given=(),
        ranker=config["ranker"] and Ranker.from_text(config["ranker"]),
        pretrained=config["pretrained"] and EncoderSpec.model_validate_json(config["pretrained"]),
        name=config["name"],
        dtype=config["dtype"],
    )
    model.calibration = config["calibration"] and Calibration.model_validate_json(config["calibration"])
    model.columns = TrainedColumns.parse(config["columns"])
    return model
