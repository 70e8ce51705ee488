"""Each format, read back by another library."""

import csv
import datetime
import json
import stat
import threading

import openpyxl
import pyarrow.parquet
import pytest

from pgn_tf.data import writers
from pgn_tf.data.corpus import read_records
from pgn_tf.data.windows import windows
from pgn_tf.data.writers import TableWriter
from pgn_tf.errors import InputError

SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "xlsx"]


def write(path, records, summaries):
    writer = TableWriter(path, {"summary": str})
    writer.survey((record, "here") for record in records)
    writer.write((record, {"summary": summary}) for record, summary in zip(records, summaries, strict=True))
    return path


def read(path):
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path, data_only=True).active.values  # A formula would lose its text.
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_columns_keep_their_names_and_values(tmp_path, suffix):
    texts = ["007", ' a,\t"b"\n中文\u2028', "=1+1", "-5", "<r>a</r>", "http://a.example"]
    records = [{"Summary": text, "pgn_summary": "theirs"} for text in texts]
    path = write(tmp_path / f"a.{suffix}", records, ["ours"] * len(texts))
    assert read(path) == [record | {"pgn_pgn_summary": "ours"} for record in records]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_summary_never_becomes_a_formula(tmp_path, suffix):
    summaries = ["=SUM(A1)", "+1 for this", "-3.5% in May", "@ann", "＝1"]
    found = [row["summary"] for row in read(write(tmp_path / f"a.{suffix}", [{"id": "1"}] * 5, summaries))]
    assert found == [("'" if suffix in ("csv", "tsv") else "") + summary for summary in summaries]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_types_are_kept_and_a_late_column_is_too(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(writers, "ROW_GROUP", 1)
    at = datetime.datetime(2024, 3, 5, 12, 30)
    records = [{"n": 1, "at": None, "id": 2**64 - 1}, {"n": 2.5, "at": at, "id": "x", "late": True}]
    first, second = read(write(tmp_path / f"a.{suffix}", records, "ab"))
    assert first == {"n": 1, "at": None, "id": str(2**64 - 1), "late": None, "summary": "a"}
    assert second == records[1] | {"summary": "b"}


def test_a_header_is_written_as_it_was_typed(tmp_path):
    (tmp_path / "in.csv").write_text(",text ,x,x\n0,a,b,c\n")
    records = [record.fields for record in read_records(tmp_path / "in.csv")]
    assert write(tmp_path / "out.csv", records, "s").read_text() == ",text ,x,x,summary\n0,a,b,c,s\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_is_replaced_whole_and_keeps_its_mode_and_its_link(tmp_path, suffix):
    (target := tmp_path / "kept").touch(0o600)
    (link := tmp_path / f"a.{suffix}").symlink_to(target)
    before = write(link, [{"id": "1"}], "a").read_bytes()
    with pytest.raises(ValueError, match="shorter"):
        write(link, [{"id": "1"}] * 2, "b")
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode), target.read_bytes()) == (True, 0o600, before)
    assert set(tmp_path.iterdir()) == {link, target}


def test_what_a_sheet_cannot_hold_is_refused_before_any_work(tmp_path, monkeypatch):
    writer = TableWriter(tmp_path / "a.xlsx", {})
    with pytest.raises(InputError, match="line 7: text is over a cell's limit"):
        writer.survey([({"text": "a" * 32_768}, "line 7")])
    monkeypatch.setattr(writers, "SHEET_ROWS", 2)
    with pytest.raises(InputError, match="at most 2 rows"):
        writer.survey([({"text": "a"}, "")] * 3)


def test_a_slow_pipe_gets_its_answers_before_it_sends_more():
    answered = threading.Event()

    def producer():
        yield "first"
        assert answered.wait(60)
        yield "second"
        raise InputError("line 3 is broken")

    groups = windows(producer(), len, from_pipe=True)
    assert next(groups) == ["first"]
    answered.set()
    with pytest.raises(InputError, match="line 3"):
        list(groups)
