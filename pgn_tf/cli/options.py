"""Command-line flags made from `Settings` classes, so that each option is declared once."""

import functools
import inspect
import json
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from pgn_tf.config import ModelConfig, Sentences, Settings
from pgn_tf.errors import InputError

Command = Callable[..., None]
Given = dict[str, Any]  # the options of a group that the user set

Data = Annotated[list[Path], typer.Argument(help="Files, folders or globs of pairs.")]
Dev = Annotated[list[Path] | None, typer.Option(help="Pairs to judge the model on. Repeatable.")]
Model = Annotated[str, typer.Argument(help="A run, a .keras file, an export or its base, or grpc://host:port/name.")]
Input = Annotated[
    list[Path] | None,
    typer.Argument(help="Any corpus, or a file with one text on each line. Default: standard input."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SentenceRule = Annotated[
    Sentences | None, typer.Option("--sentences", help=ModelConfig.model_fields["sentences"].description)
]
BatchSize = Annotated[int, typer.Option(min=1, help="Texts decoded together.")]


def with_flags(**groups: type[Settings]) -> Callable[[Command], Command]:
    """Adds a flag for each field of each group. The parameter named after a group receives the flags that were set."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_groups(**values: Any) -> None:
            for parameter, group in groups.items():
                flags = {name: values.pop(name) for name in group.model_fields}
                values[parameter] = {name: value for name, value in flags.items() if value is not None}
                group.parse(values[parameter])
            command(**values)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        flags = [_flag(group, name, panel) for panel, group in groups.items() for name in group.model_fields]
        with_groups.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *flags]}
        return with_groups

    return decorate


def _flag(group: type[Settings], name: str, panel: str) -> inspect.Parameter:
    field = group.model_fields[name]
    kind: Any = list[str] if get_origin(field.annotation) is tuple else field.annotation
    option = typer.Option(help=field.description, rich_help_panel=panel.capitalize(), show_default=False)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def read_config_file(path: Path, groups: Iterable[type[Settings]]) -> Given:
    """Options from TOML or JSON, by the flags' names. They may be grouped in sections of any name."""
    is_json = path.suffix.lower() == ".json"
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = json.loads(text) if is_json else tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold an object of options.")
    sections = [value if isinstance(value, dict) else {name: value} for name, value in document.items()]
    values = {name.replace("-", "_"): value for section in sections for name, value in section.items()}
    if unknown := values.keys() - {name for group in groups for name in group.model_fields}:
        raise InputError(f"{path}: {min(unknown)} is not an option that a config file can set. See --help.")
    return values
