"""How a corpus is read, and what its caller needs from it."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from pgn_tf.config import Settings

Format = Literal["jsonl", "json", "csv", "tsv", "parquet", "parallel", "story", "bin", "text"]
DELIMITERS = {"comma": ",", "tab": "\t", "semicolon": ";", "pipe": "|"}


class ReadOptions(Settings):
    """What cannot be told from a file itself. An option is needed only when an error message asks for it."""

    format: Format | None = Field(None, description="The files' format, where their suffix does not tell.")
    encoding: str = Field("utf-8", description="The files' encoding, such as gb18030, cp1252 or utf-16.")
    source_column: tuple[str, ...] = Field((), description="The text's column: a name, or a number from 1. Repeatable.")
    target_column: str | None = Field(None, description="The summary's column: a name, or a number from 1.")
    target_list: Literal["sentences", "alternatives"] | None = Field(
        None, description="Whether a target that is a list holds one summary's sentences or several summaries."
    )
    header: bool | None = Field(None, description="Whether a CSV or TSV file has a row of column names.")
    delimiter: Literal["comma", "tab", "semicolon", "pipe"] | None = Field(
        None, description="What separates the cells of a CSV or TSV file."
    )
    quoting: bool | None = Field(None, description='Whether " encloses cells in a CSV or TSV file, or is plain text.')

    @field_validator("source_column", mode="before")
    @classmethod
    def _one_column_is_a_list(cls, value: Any) -> Any:
        columns = (value,) if isinstance(value, str | int) else value
        return tuple(map(str, columns)) if isinstance(columns, list | tuple) else columns

    @field_validator("target_column", mode="before")
    @classmethod
    def _a_number_is_a_name(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @property
    def named_columns(self) -> tuple[str, ...]:
        return self.source_column if self.target_column is None else (*self.source_column, self.target_column)


class Request(NamedTuple):
    options: ReadOptions
    need_source: bool
    need_target: bool
