"""From what the user typed to a list of files, and from a file's name to its format."""

import glob
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pgn_tf.data.formats.streams import DECOMPRESSORS, STANDARD_INPUT, unpacked_name
from pgn_tf.data.read_options import Format
from pgn_tf.errors import InputError, InputWarning

Paths = str | Path | Iterable[str | Path]
Files = dict[Path, Format]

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
    **dict.fromkeys((".arrow", ".feather"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
    **dict.fromkeys((".md", ".markdown", ".html", ".htm", ".eml"), "documents"),
    **{suffix: "parallel" for suffixes in PARALLEL_SUFFIXES for suffix in suffixes},
}
UNREADABLE_SUFFIXES = {".numbers", ".pages", ".docx", ".doc", ".odt", ".rtf", ".pdf", ".msg", ".tar", ".7z", ".rar"}
SPLIT_WORD = re.compile(
    r"(?<![a-z])(train|dev|val|eval|test|holdout|heldout)(?:ing|id|idation|uation|elopment|s)?(?:set|data)?(?![a-z])"
    r"|(训练|验证|开发|测试)集"
)
TRAINING_WORDS = {"train", "训练"}


def suffix_of(path: Path) -> str:
    """In lower case, and without any compression."""
    return unpacked_name(path).suffix.lower()


def format_of(path: Path) -> Format:
    return FORMAT_OF_SUFFIX.get(suffix_of(path), "text")


def parallel_files(path: Path) -> tuple[Path, Path]:
    """The files of sources and of targets, given either."""
    for suffixes in PARALLEL_SUFFIXES:
        if (suffix := suffix_of(path)) in suffixes and (start := path.name.lower().rfind(suffix)) >= 0:
            stem, typed, compression = path.name[:start], path.name[start:], path.name[start + len(suffix) :]
            source, target = (each.upper() if typed[1].isupper() else each for each in suffixes)
            return path.with_name(stem + source + compression), path.with_name(stem + target + compression)
    raise InputError(f"{path}: parallel files must be named like train.src and train.tgt.")


def find_files(paths: Paths, named_format: Format | None, need_target: bool) -> Files:
    """Each file that the paths, folders and patterns mean, once, with its format."""
    files: Files = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for file, file_format in _expand(path, named_format, need_target).items():
            files[parallel_files(file)[0] if file_format == "parallel" else file] = file_format
    if not files:
        raise InputError("No file was given.")
    for file in files:
        if file.suffix.lower() in (*DECOMPRESSORS, ".zip"):
            plain = file.with_name(unpacked_name(file).name)
            others = [plain, *(plain.with_name(plain.name + suffix) for suffix in DECOMPRESSORS)]
            if twin := next((other for other in others if other != file and other in files), None):
                raise InputError(f"{file} looks like a compressed copy of {twin}. Name only one of them.")
    return files


def _expand(typed: str | Path, named_format: Format | None, need_target: bool) -> Files:
    if not isinstance(typed, str | os.PathLike) or typed == "":
        raise InputError(f"{typed!r} is not the path of a file.")
    path = Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib raises on a name such as ~$draft.csv)
    if path == STANDARD_INPUT:
        return {path: named_format or "text"}
    # A name that exists is never a pattern, so "export [1].csv" works.
    names = [str(path)] if os.path.lexists(path) else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not names:
        raise InputError(f"There is no file {typed}.")
    files: Files = {}
    for match in map(Path, names):
        if match.is_dir():
            files |= _in_folder(match, named_format)
        elif named_format or suffix_of(match) not in UNREADABLE_SUFFIXES:
            files[match] = named_format or format_of(match)
        else:
            raise InputError(
                f"Cannot read {match}. Save a table as .xlsx or CSV and a document as .txt or .html; unpack an archive."
            )
    if need_target:
        _refuse_several_splits(files, f"The pattern {typed} matches")
    has_documents = not named_format and "documents" in files.values()
    return {file: "documents" if has_documents and kind == "text" else kind for file, kind in files.items()}


def _in_folder(folder: Path, named_format: Format | None) -> Files:
    """A folder's corpus files, without the notes and vocabularies beside them. If it has none, its documents."""
    if (folder / "dataset_dict.json").exists():  # Hugging Face's save_to_disk writes this file, and the next.
        splits = sorted(each for each in folder.iterdir() if each.is_dir())
        raise InputError(f"The folder {folder} holds several splits. Name one: {', '.join(map(str, splits))}.")
    if (folder / "state.json").exists() and (shards := sorted(folder.glob("data-*.arrow"))):
        return dict.fromkeys(shards, "arrow")

    formats = {file: format_of(file) for file in sorted(folder.iterdir()) if _is_shown(file.name) and file.is_file()}
    files: Files = {
        file: kind
        for file, kind in formats.items()
        if kind not in ("text", "documents") and named_format in (None, kind)
    }
    if not files and named_format in (None, "documents"):
        return dict.fromkeys(_documents(folder), "documents")
    if not files:
        raise InputError(f"The folder {folder} has no {named_format} files. Name the files, or a pattern.")
    if len(set(files.values())) > 1:
        raise _several_corpora(files, f"The folder {folder} holds")
    _refuse_several_splits(files, f"The folder {folder} holds")
    return files


def _documents(folder: Path) -> list[Path]:
    """At any depth."""
    documents, unreadable = [], Counter[str]()
    for parent, subfolders, names in folder.walk():
        subfolders[:] = filter(_is_shown, subfolders)
        for file in (parent / name for name in names if _is_shown(name)):
            suffix = ".zip" if file.suffix.lower() == ".zip" else suffix_of(file)
            if suffix == ".txt" or FORMAT_OF_SUFFIX.get(suffix) == "documents":
                documents.append(file)
            elif suffix in UNREADABLE_SUFFIXES:
                unreadable[suffix] += 1
    if not documents:
        raise InputError(f"The folder {folder} has no corpus files, and no .txt, .md, .html or .eml documents.")
    if unreadable:
        counts = ", ".join(f"{count:,} {suffix}" for suffix, count in unreadable.items())
        warnings.warn(f"Left out files in {folder} that cannot be read: {counts}.", InputWarning, stacklevel=2)
    return sorted(documents)


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "~$"))  # Excel keeps a file named ~$... beside an open workbook.


def _refuse_several_splits(files: Files, subject: str) -> None:
    """Beside a file that is named as held-out data, every file must be named so."""
    tables = [file for file, kind in files.items() if kind not in ("documents", "story")]
    in_one_folder = len({file.parent for file in tables}) == 1
    labels = {_split_words(file.name if in_one_folder else f"{file.parent.name} {file.name}") for file in tables}
    if len(labels) > 1 and frozenset().union(*labels) - TRAINING_WORDS:
        raise _several_corpora(tables, subject)


def _split_words(name: str) -> frozenset[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return frozenset(english or chinese for english, chinese in SPLIT_WORD.findall(words))


def _several_corpora(files: Iterable[Path], subject: str) -> InputError:
    names = [file.name for file in files]
    listed = ", ".join(names[:6]) + ", ..." * (len(names) > 6)
    return InputError(f"{subject} several corpora or splits ({listed}). Name the files that you mean.")
