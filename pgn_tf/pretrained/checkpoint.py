"""Reading a BERT model from the Hugging Face hub or a folder. Only JSON and safetensors are read, so no code runs."""

import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np

from pgn_tf.errors import InputError
from pgn_tf.layers.bert import Bert, BertSizes
from pgn_tf.pretrained.encoder import EncoderSpec
from pgn_tf.text.pieces import FIRST_PIECE, LAST_PIECE, UNKNOWN_PIECE

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
ADVICE = "Use a BERT model, such as sentence-transformers/all-MiniLM-L6-v2 or google-bert/bert-base-chinese."
OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


class Checkpoint:
    """A pretrained model's files. Its architecture is checked before its weights are downloaded."""

    def __init__(self, name: str) -> None:
        if not (find_spec("huggingface_hub") and find_spec("safetensors")):
            raise InputError("Option pretrained needs an extra: pip install 'pgn-tf[pretrained]'.")
        self.name = name
        try:
            self.spec = self._read_spec()
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{name} has a damaged {CONFIG} or {TOKENIZER}: {error!r:.200}") from None
        self._weights = self._file(WEIGHTS)

    def load_into(self, bert: Bert) -> None:
        """`bert` may have fewer layers than the checkpoint."""
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self._weights, "numpy") as file:
                keys = {_usual_name(key): key for key in file.keys()}  # noqa: SIM118 (It is no dictionary.)
                _assign(bert, lambda name: file.get_tensor(keys[name]).astype(np.float32))
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{self._weights} is damaged, or does not match its {CONFIG}: {error!r:.200}") from None

    def _read_spec(self) -> EncoderSpec:
        config = json.loads(self._file(CONFIG).read_bytes())
        for field, value in SUPPORTED.items():
            if config.get(field, value) != value:
                raise InputError(f"{self.name} has {field} {config[field]!r}, and only {value!r} is read. {ADVICE}")
        tokenizer = json.loads(self._file(TOKENIZER).read_bytes())
        ids = tokenizer["model"]["vocab"]
        is_word_piece = isinstance(ids, dict) and tokenizer["model"].get("continuing_subword_prefix") == "##"
        if not is_word_piece or not {UNKNOWN_PIECE, FIRST_PIECE, LAST_PIECE} <= ids.keys():
            raise InputError(f"{self.name} does not split text into BERT's WordPieces. {ADVICE}")
        sizes = BertSizes.model_validate(config)
        if sorted(ids.values()) != list(range(len(ids))) or len(ids) > sizes.vocab_size:
            raise ValueError("the pieces' ids have gaps, or pass vocab_size")
        uncased = (tokenizer["normalizer"] or {}).get("lowercase", False)
        return EncoderSpec(sizes=sizes, pieces=tuple(sorted(ids, key=ids.__getitem__)), uncased=uncased)

    def _file(self, file: str) -> Path:
        if (folder := Path(self.name).expanduser()).is_dir():
            if not (folder / file).is_file():
                raise InputError(f"The folder {folder} has no {file}. It needs {CONFIG}, {TOKENIZER} and {WEIGHTS}.")
            return folder / file
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self.name, file)
            return Path(cached if isinstance(cached, str) else hf_hub_download(self.name, file))
        except (OSError, errors.HFValidationError, errors.EntryNotFoundError) as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"{self.name} is not a folder, and the Hugging Face hub gave no {file} for that name. ({cause:.200})"
            ) from None


def _usual_name(key: str) -> str:
    for old, new in OLD_NAMES.items():
        key = key.replace(old, new)
    return key.removeprefix("bert.")


def _assign(bert: Bert, read: Callable[[str], np.ndarray]) -> None:
    def assign(layer: keras.layers.Layer, *names: str) -> None:
        """PyTorch stores a kernel transposed. The outputs of several are put side by side."""
        layer.set_weights([np.concatenate([read(f"{name}.{part}") for name in names]).T for part in ("weight", "bias")])

    bert.pieces.assign(read("embeddings.word_embeddings.weight"))
    # Every piece is in the first segment, so that segment's embedding is added to the positions' once.
    bert.places.assign(
        read("embeddings.position_embeddings.weight") + read("embeddings.token_type_embeddings.weight")[0]
    )
    assign(bert.norm, "embeddings.LayerNorm")
    for number, block in enumerate(bert.blocks):
        layer = f"encoder.layer.{number}"
        assign(block.query_key_value, *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value")))
        assign(block.attention_output, f"{layer}.attention.output.dense")
        assign(block.attention_norm, f"{layer}.attention.output.LayerNorm")
        assign(block.widen, f"{layer}.intermediate.dense")
        assign(block.narrow, f"{layer}.output.dense")
        assign(block.output_norm, f"{layer}.output.LayerNorm")
