"""Every setting, declared once. The command's flags and a config file's keys are derived from these."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pgn_tf.errors import InputError

Wiring = Literal["input_feeding", "see2017"]
Splitting = Literal["words", "whitespace"]
Sentences = Literal["free", "in_order", "verbatim"]
UNSEGMENTED_CHINESE = re.compile(r"[\u3400-\u9fff]{12}")  # No word is this long, so the text has no spaces.


class Settings(BaseModel):
    """An immutable group of checked settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Like the constructor, but a wrong value raises an `InputError` that names it."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = first["loc"][0] if first["loc"] else cls.__name__
            if first["type"] == "extra_forbidden":
                raise InputError(f"Unknown option {name}. The options are {', '.join(cls.model_fields)}.") from None
            raise InputError(f"Option {name} cannot be {first['input']!r}: {first['msg']}.") from None

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The entries of `values` that belong to this group."""
        return {name: value for name, value in values.items() if name in cls.model_fields}

    def replace(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | changes)


class ModelConfig(Settings):
    """What a model is: how it reads text, its sizes and its switches.

    A default here and below holds unless a rule in `planning/rules.py` finds a reason in the data to depart from it.
    """

    splitting: Splitting = Field("words", description="Use 'whitespace' for text that is already tokenized.")
    fold_case: bool = Field(True, description="Look words up by their normalized, case-folded form.")
    max_source_length: int = Field(400, ge=1, le=20_000, description="Tokens that the encoder reads.")
    rank_passages: bool = Field(False, description="Read the best passages of a long text, and not just its start.")
    max_target_length: int = Field(256, ge=1, le=1000, description="Tokens of a summary trained on, its end included.")
    vocabulary_size: int = Field(30_000, ge=5, le=1_000_000, description="Tokens that have an embedding.")
    generator_size: int = Field(2048, ge=5, le=1_000_000, description="Tokens that can be written without copying.")
    pretrained: str | None = Field(
        None, min_length=1, description="Also read the source with this BERT model: a Hugging Face name or a folder."
    )
    pretrained_layers: int | None = Field(None, ge=1, description="How many of its layers to use, from the first.")
    embedding_size: int = Field(96, ge=1, le=4096, description="Width of an embedding.")
    encoder_size: int = Field(96, ge=1, le=4096, description="Width of the encoder, per direction.")
    decoder_size: int = Field(128, ge=1, le=4096, description="Width of the decoder.")
    attention_size: int = Field(64, ge=1, le=4096, description="Width of the attention's hidden layer.")
    wiring: Wiring = Field("input_feeding", description="How the decoder cell is connected.")
    pointer: bool = Field(True, description="Copy words from the source.")
    coverage: bool = Field(True, description="Tell the attention what it has read, and penalize reading it again.")
    coverage_weight: float = Field(1.0, ge=0, description="Weight of the coverage loss.")
    source_features: bool = Field(True, description="Tell the encoder each token's casing, repeats and position.")
    follow_copies: bool = Field(True, description="Steer the attention to the words after the one just copied.")
    content_selection: bool = Field(True, description="Also learn which source words belong in the summary.")
    safeguards: bool = Field(
        True, description="Copy numbers, addresses and negations whole, and write no name or number that a text lacks."
    )
    allow_new_names: bool = Field(False, description="Let a summary add names and numbers that its source lacks.")
    sentences: Sentences = Field(
        "free",
        description="'in_order' copies each sentence from one source sentence; 'verbatim' copies only whole sentences.",
    )
    exact_search: bool = Field(False, description="Search on until no better summary is possible, not just unlikely.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on embeddings, encoder states and decoder outputs.")
    word_dropout: float = Field(0.0, ge=0, lt=1, description="Share of a pair's words that training reads as unknown.")

    @field_validator("pretrained", mode="before")
    @classmethod
    def _a_path_is_a_name(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @property
    def copies_names(self) -> bool:
        """Whether a name or number can be written only where the source has it."""
        return self.safeguards and not self.allow_new_names


class TrainingConfig(Settings):
    """How a model is trained."""

    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the weights, the order of the data and dropout.")
    batch_size: int = Field(32, ge=1, le=65_536, description="Pairs in a step, over all devices.")
    optimizer: Literal["muon", "adam", "adagrad"] = Field("muon", description="The optimizer.")
    learning_rate: float = Field(0.015, gt=0, description="The highest learning rate.")
    weight_decay: float = Field(0.1, ge=0, le=1, description="Each step shrinks the weights by this times the rate.")
    schedule: Literal["decay", "constant"] = Field(
        "decay", description="'decay' warms the learning rate up, then lowers it to zero as the budget runs out."
    )
    clip_norm: float = Field(2.0, gt=0, description="Greatest global norm of a gradient.")
    gradient_accumulation_steps: int = Field(1, ge=1, description="Steps whose gradients make one update.")
    coverage_from: int | None = Field(None, ge=0, description="Train without coverage until this step.")
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = Field(
        "float32", description="A Keras precision policy."
    )


class RunOptions(Settings):
    """What one call of `train` does. With neither budget, training goes on until dev stops improving."""

    steps: int | None = Field(None, ge=1, description="Stop at this step, counting earlier calls.")
    minutes: float | None = Field(None, gt=0, description="Stop after this long, counting start-up and earlier calls.")
    checkpoint_every: int | None = Field(None, ge=1, description="Steps between checkpoints. Default: each minute.")
    preset: str | None = Field(None, description="A named group of settings: see2017.")
    init: Path | None = Field(None, description="A run or .keras file to fine-tune.")
    vocab: Path | None = Field(None, description="Take the words from this vocab file of the 2017 code.")
    word_vectors: Path | None = Field(None, description="A GloVe or word2vec text file to start the embeddings from.")
    xla: bool | None = Field(None, description="Compile the step with XLA. Default: on a GPU.")
    self_training: bool = Field(True, description="End by training on the model's own best summaries.")
    tensorboard: bool = Field(True, description="Write TensorBoard logs to the run's logs folder.")


class DecodingOptions(Settings):
    """How a summary is searched for. A model stores its defaults, and any call can override them."""

    beam_size: int = Field(4, ge=1, le=1000, description="Hypotheses kept at each step.")
    n_best: int = Field(1, ge=1, le=1000, description="Summaries returned for a text; at most the beam size.")
    min_length: int = Field(1, ge=0, le=1000, description="Fewest tokens in a summary, if its source is as long.")
    max_length: int = Field(100, ge=1, le=1000, description="Most tokens in a summary.")
    length_penalty: float = Field(0.75, ge=0, le=10, description="Higher values favour longer summaries.")
    coverage_penalty: float = Field(0.0, ge=0, le=100, description="Penalty for attending to a word more than once.")
    omission_penalty: float = Field(
        3.0, ge=0, le=100, description="Higher values favour summaries that hold the source's key words and few others."
    )
    no_repeat_ngram: int = Field(3, ge=0, le=1000, description="Never repeat a run of this many tokens; 0 allows it.")
    banned_words: tuple[str, ...] = Field((), description="A word or phrase that must not appear. Repeatable.")
    prefix: str = Field("", description="Text that every summary starts with.")

    @field_validator("banned_words", mode="before")
    @classmethod
    def _one_word_is_a_list(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value


class SamplingOptions(Settings):
    """How a summary is drawn at random."""

    temperature: float = Field(1.0, gt=0, description="Below 1 sharpens the distribution, above 1 flattens it.")
    top_k: int = Field(0, ge=0, lt=2**31, description="Draw from this many likeliest tokens; 0 means all.")
    top_p: float = Field(1.0, gt=0, le=1, description="Draw from the likeliest tokens whose chances add up to this.")
    seed: int = Field(0, ge=0, description="The same seed and texts give the same summaries.")
