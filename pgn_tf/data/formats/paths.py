"""From what the user typed to a list of files, and from a file's name to its format."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pgn_tf.data.formats.streams import STANDARD_INPUT
from pgn_tf.data.read_options import Format
from pgn_tf.errors import InputError

Paths = str | Path | Iterable[str | Path]

PARALLEL_SUFFIXES = [(".src", ".tgt"), (".source", ".target")]
FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".story": "story",
    ".bin": "bin",
    **{suffix: "parallel" for suffixes in PARALLEL_SUFFIXES for suffix in suffixes},
}
DOCUMENT_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers", ".docx", ".doc", ".pdf"}
SPLIT = re.compile(r"(train|dev|val|test)(?:ing|id|idation)?(?![a-z])", re.IGNORECASE)


def format_of(path: Path) -> Format:
    return FORMAT_OF_SUFFIX.get(_suffix(path).lower(), "text")


def parallel_files(path: Path) -> tuple[Path, Path]:
    """The files of sources and of targets, given either."""
    for source, target in PARALLEL_SUFFIXES:
        if _suffix(path) in (source, target):
            stem, _, gzip_suffix = path.name.rpartition(_suffix(path))
            return path.with_name(stem + source + gzip_suffix), path.with_name(stem + target + gzip_suffix)
    raise InputError(f"{path}: parallel files must be named like train.src and train.tgt.")


def find_files(paths: Paths, named_format: Format | None) -> list[tuple[Path, Format]]:
    """Each file that the paths, folders and patterns mean, once, with its format."""
    files: dict[Path, Format] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for file in _expand(path, named_format):
            if not named_format and file.suffix.lower() in DOCUMENT_SUFFIXES:
                raise InputError(f"Cannot read {file}. Save a spreadsheet as CSV UTF-8, and a document as plain text.")
            file_format = named_format or format_of(file)
            files[parallel_files(file)[0] if file_format == "parallel" else file] = file_format
    if not files:
        raise InputError("No file was given.")
    return list(files.items())


def _suffix(path: Path) -> str:
    return Path(path.stem).suffix if path.suffix.lower() == ".gz" else path.suffix


def _expand(typed: str | Path, named_format: Format | None) -> list[Path]:
    if not isinstance(typed, str | os.PathLike) or typed == "":
        raise InputError(f"{typed!r} is not the path of a file.")
    path = Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib raises on a name such as ~$draft.csv)
    if path == STANDARD_INPUT:
        return [path]
    # A name that exists is never a pattern, so "export [1].csv" works.
    names = [str(path)] if os.path.lexists(path) else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"There is no file {typed}.")
    matches = map(Path, names)
    return [file for match in matches for file in (_in_folder(match, named_format) if match.is_dir() else [match])]


def _in_folder(folder: Path, named_format: Format | None) -> list[Path]:
    """A folder's corpus files, without the notes, vocabularies and hidden files that lie beside them."""
    files = sorted(file for file in folder.glob("[!.]*") if file.is_file())
    files = [file for file in files if format_of(file) != "text" and named_format in (None, format_of(file))]
    if not files:
        raise InputError(f"The folder {folder} has no corpus files. Name the files, or a pattern such as '*.txt'.")
    splits = {split[1].lower() for file in files if (split := SPLIT.match(file.name))}
    if len(splits) > 1 or len(set(map(format_of, files))) > 1:
        names = ", ".join(file.name for file in files[:6]) + ", ..." * (len(files) > 6)
        raise InputError(f"The folder {folder} holds several corpora or splits ({names}). Name a file or a pattern.")
    return files
