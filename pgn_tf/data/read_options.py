"""How a corpus is read, and what its caller needs from it."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from pgn_tf.config import Settings

Format = Literal[
    "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow", "parallel", "story", "bin", "text", "documents"
]
TargetList = Literal["sentences", "alternatives"]
DELIMITERS = {"comma": ",", "tab": "\t", "semicolon": ";", "pipe": "|"}


class ReadOptions(Settings):
    """What cannot be told from a file itself. An option is needed only when an error message asks for it."""

    format: Format | None = Field(None, description="The files' format, where their suffix does not tell.")
    encoding: str = Field("utf-8", description="The files' encoding, such as gb18030, cp1252 or utf-16.")
    source_column: tuple[str, ...] = Field(
        (), description="The text's column: a name, a path such as ticket.body, or a number from 1. Repeat to join."
    )
    target_column: tuple[str, ...] = Field((), description="The summary's column. Repeat it for several references.")
    target_list: TargetList | None = Field(
        None, description="Whether a target that is a list holds one summary's sentences or several summaries."
    )
    header: bool | None = Field(None, description="Whether a table has a row of column names.")
    sheet: str | None = Field(None, description="The sheet to read, where a workbook has several.")
    delimiter: Literal["comma", "tab", "semicolon", "pipe"] | None = Field(
        None, description="What separates the cells of a CSV or TSV file."
    )
    quoting: bool | None = Field(None, description='Whether " encloses cells in a CSV or TSV file, or is plain text.')

    @field_validator("source_column", "target_column", mode="before")
    @classmethod
    def _one_column_is_a_list(cls, value: Any) -> Any:
        columns = () if value is None else (value,) if isinstance(value, str | int) else value
        return tuple(map(str, columns)) if isinstance(columns, list | tuple) else columns

    @property
    def named_columns(self) -> tuple[str, ...]:
        return self.source_column + self.target_column


class TrainedColumns(Settings):
    """Where a model's training data had its texts. Later input that has these columns is read in the same way."""

    sources: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    target_list: TargetList | None = None


UNTRAINED = TrainedColumns()


class Request(NamedTuple):
    options: ReadOptions
    need_source: bool
    need_target: bool
    trained: TrainedColumns = UNTRAINED
