"""What lies where in a folder of exports, and the description that each export carries."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from pgn_tf.config import DecodingOptions, ModelConfig
from pgn_tf.data.read_options import TrainedColumns
from pgn_tf.storage import formats

# Within a version's folder.
GRAPH = "saved_model.pb"
VARIABLES = "variables/variables"  # the prefix of the files' names
DESCRIPTION = "assets.extra/description.json"
WORDS = "assets.extra/words.json"
WARM_UP = "assets.extra/tf_serving_warmup_requests"


class RowLimits(BaseModel):
    """The most that one row of a request can ask for."""

    beam_size: int
    max_length: int
    source_tokens: int
    source_bytes: int
    option_bytes: int


class Description(BaseModel):
    """What people and programs can learn about an export without loading it."""

    format_version: int = formats.EXPORT.version
    made_by: dict[str, str]  # packages and their versions
    xla: bool
    calibrated: bool  # whether the output `confidence` means anything
    limits: RowLimits
    model: ModelConfig
    decoding: DecodingOptions
    columns: TrainedColumns

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        return cls.model_validate(formats.EXPORT.upgrade(fields, f"The export {folder}"))


def is_export(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def versions(base: Path) -> dict[int, Path]:
    """The numbered entries of `base`, which TensorFlow Serving takes for versions of one model."""
    return {int(path.name): path for path in base.glob("[0-9]*") if path.name.isdecimal()}
