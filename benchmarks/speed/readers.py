"""Megabytes a second for each reader: one corpus is written in every format, then read back.

usage: python -m benchmarks.speed.readers CORPUS
"""

import csv
import gzip
import json
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow
import pyarrow.parquet
from tensorflow.core.example.example_pb2 import Example

from benchmarks.common.timing import seconds
from pgn_tf.data.corpus import Pair, read_pairs

REPEATS = 3


def write_every_format(pairs: list[Pair], folder: Path) -> list[Path]:
    records = [pair._asdict() for pair in pairs]
    json_lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    contents = {
        "data.jsonl": json_lines,
        "data.jsonl.gz": gzip.compress(json_lines, compresslevel=6),
        "data.json": json.dumps(records, ensure_ascii=False).encode(),
        "data.src": "".join(pair.source.replace("\n", " ") + "\n" for pair in pairs).encode(),
        "data.tgt": "".join(pair.target.replace("\n", " ") + "\n" for pair in pairs).encode(),
        "data.bin": b"".join(map(bin_record, pairs)),
    }
    for number, (source, target) in enumerate(pairs):
        contents[f"stories/{number}.story"] = "\n\n@highlight\n\n".join([source, *target.split("\n")]).encode()
    (folder / "stories").mkdir()
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    for name, delimiter in [("data.csv", ","), ("data.tsv", "\t")]:
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([Pair._fields, *pairs])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), folder / "data.parquet")
    return sorted(path for path in folder.iterdir() if path.suffix != ".tgt")


def bin_record(pair: Pair) -> bytes:
    example = Example()
    abstract = " ".join(f"<s> {sentence} </s>" for sentence in pair.target.split("\n"))
    for name, text in [("article", pair.source), ("abstract", abstract)]:
        example.features.feature[name].bytes_list.value.append(text.encode())
    return struct.pack("<q", example.ByteSize()) + example.SerializeToString()


def read(path: Path, expected: int) -> None:
    assert len(read_pairs(path)) == expected


def main(corpus: str) -> None:
    pairs = list(read_pairs(corpus))
    megabytes = sum(len(text.encode()) for pair in pairs for text in pair) / 1e6
    print(f"{len(pairs):,} pairs, {megabytes:.1f} MB of text, best of {REPEATS}")
    with tempfile.TemporaryDirectory() as folder:
        for path in write_every_format(pairs, Path(folder)):
            spent = seconds(partial(read, path, len(pairs)), REPEATS)
            print(f"{path.name:14} {megabytes / spent:6.0f} MB/s {len(pairs) / spent:10,.0f} pairs/s")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
