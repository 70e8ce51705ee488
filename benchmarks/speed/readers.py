"""Megabytes a second for each reader and writer: one corpus is written in every format, then read back.

usage: python -m benchmarks.speed.readers CORPUS [PAIRS]
"""

import bz2
import gzip
import html
import json
import lzma
import struct
import sys
import tempfile
import zipfile
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path

import pyarrow.feather
from tensorflow.core.example.example_pb2 import Example

from benchmarks.common.timing import seconds
from pgn_tf.data.corpus import Pair, read_pairs, read_records
from pgn_tf.data.writers import TableWriter

REPEATS = 3


def write_table(path: Path, pairs: list[Pair]) -> None:
    writer = TableWriter(path, {"target": str})
    writer.survey(({"source": source}, "") for source, _ in pairs)
    writer.write(({"source": source}, {"target": target}) for source, target in pairs)


def write_other_formats(pairs: list[Pair], folder: Path) -> None:
    records, json_lines = [pair._asdict() for pair in pairs], (folder / "data.jsonl").read_bytes()
    modules = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}
    contents = {f"data.jsonl.{suffix}": module.compress(json_lines) for suffix, module in modules.items()} | {
        "data.json": json.dumps(records, ensure_ascii=False).encode(),
        "data.src": "".join(pair.source.replace("\n", " ") + "\n" for pair in pairs).encode(),
        "data.tgt": "".join(pair.target.replace("\n", " ") + "\n" for pair in pairs).encode(),
        "data.bin": b"".join(map(bin_record, pairs)),
    }
    for number, (source, target) in enumerate(pairs):
        contents |= {
            f"story/{number}.story": "\n\n@highlight\n\n".join([source, *target.split("\n")]).encode(),
            f"txt/{number}.txt": f"{target}\n\n{source}".encode(),
            f"md/{number}.md": f"# {target}\n\n{source}".encode(),
            f"html/{number}.html": f"<h1>{html.escape(target)}</h1><p>{html.escape(source)}</p>".encode(),
            f"eml/{number}.eml": f"Content-Type: text/plain; charset=utf-8\n\n{target}\n\n{source}".encode(),
        }
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.jsonl", json_lines)
    pyarrow.feather.write_feather(pyarrow.Table.from_pylist(records), folder / "data.arrow")


def bin_record(pair: Pair) -> bytes:
    example = Example()
    abstract = " ".join(f"<s> {sentence} </s>" for sentence in pair.target.split("\n"))
    for name, text in [("article", pair.source), ("abstract", abstract)]:
        example.features.feature[name].bytes_list.value.append(text.encode())
    return struct.pack("<q", example.ByteSize()) + example.SerializeToString()


def read(path: Path, expected: int) -> None:
    assert sum(1 for _ in read_records(path, quoting=True)) == expected


def main(corpus: str, count: str | None = None) -> None:
    pairs = read_pairs(corpus)[: count and int(count)]
    megabytes = sum(len(text.encode()) for pair in pairs for text in pair) / 1e6
    print(f"{len(pairs):,} pairs, {megabytes:.1f} MB of text, best of {REPEATS}")

    def report(name: str, work: Callable[[], None]) -> None:
        spent = seconds(work, REPEATS)
        print(f"{name:22} {megabytes / spent:6.1f} MB/s {spent * 1e3:10,.1f} ms")

    with tempfile.TemporaryDirectory() as scratch:
        for suffix in ("jsonl", "csv", "tsv", "parquet", "xlsx"):
            report(f"write {suffix}", partial(write_table, Path(scratch, f"data.{suffix}"), pairs))
        write_other_formats(pairs, Path(scratch))
        for path in sorted(path for path in Path(scratch).iterdir() if path.suffix != ".tgt"):
            report(f"read {path.name}", partial(read, path, len(pairs)))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
