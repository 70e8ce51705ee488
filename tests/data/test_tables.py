"""Tables as people have them: workbooks, archives, nested JSON and frames."""

import bz2
import datetime
import gzip
import json
import lzma
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from pgn_tf.data.corpus import as_pairs, as_texts, read_pairs, read_records
from pgn_tf.data.formats import spreadsheets, streams
from pgn_tf.data.read_options import TrainedColumns
from pgn_tf.errors import InputError, InputWarning

PAIRS = [("It jams, twice.\n打印机", "007"), ("NA", "No toner")]
COLUMNS = {"text": [source for source, _ in PAIRS], "summary": [target for _, target in PAIRS]}
LINES = "".join(json.dumps({"text": source, "summary": target}) + "\n" for source, target in PAIRS).encode()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "rows",
    [
        [("text", "summary"), *PAIRS],
        [("Summary",), (), (" TEXT ", "Summary"), PAIRS[0], (), (" ",), PAIRS[1]],
        [(), (None, "text", None, "summary"), *((None, source, None, target) for source, target in PAIRS)],
    ],
)
def test_a_sheet_as_people_lay_it_out(tmp_path, rows):
    assert list(read_pairs(workbook(tmp_path / "BOOK.XLSX", tickets=rows))) == PAIRS


def test_cells_keep_their_types_and_their_row_numbers(tmp_path):
    row = [7, 1.5, True, datetime.datetime(2024, 3, 5, 12, 30), None, "a"]
    (record,) = read_records(workbook(tmp_path / "a.xlsx", one=[(), [*"abcde", "text"], (), row]))
    assert [(value, type(value)) for value in record.fields.values()] == [(value, type(value)) for value in row]
    assert record.where.endswith("row 4")


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "a.xlsx", train=[("text",)], test=[("text", "title"), *PAIRS])
    with pytest.raises(InputError, match=r"several sheets: train, test.*--sheet"):
        read_pairs(path)
    assert list(read_pairs(path, sheet="Test")) == PAIRS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma), ("zst", zstd)])
def test_compressed_files_are_read_beside_plain_ones_but_not_beside_their_own_copy(tmp_path, suffix, module):
    (tmp_path / "a.jsonl").write_bytes(LINES)
    (packed := tmp_path / f"b.jsonl.{suffix}").write_bytes(module.compress(LINES))
    assert list(read_pairs(tmp_path)) == PAIRS * 2
    packed.write_bytes(module.compress(LINES)[:-12])
    with pytest.raises(InputError, match=r"Cannot read .*b\.jsonl"):
        list(read_pairs(packed))
    packed.rename(tmp_path / f"a.jsonl.{suffix}")
    with pytest.raises(InputError, match="compressed copy"):
        read_pairs(tmp_path)


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/a.jsonl", LINES)
        archive.writestr("__MACOSX/export/._a.jsonl", b"\0")
    assert list(read_pairs(path)) == PAIRS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.jsonl", LINES)
    with pytest.raises(InputError, match="holds 2 files"):
        read_pairs(path)


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "ZIP_LIMIT", 2**20)
    monkeypatch.setattr(spreadsheets, "WORKBOOK_LIMIT", 2**20)
    for path in (tmp_path / "a.zip", workbook(tmp_path / "a.xlsx", one=[("text", "title"), *PAIRS])):
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", b" " * 2**21)
        with pytest.raises(InputError, match="unpacks to 2 MiB, and the limit is 1 MiB"):
            read_pairs(path)


@pytest.mark.parametrize(
    "names",
    [
        ("tickets_train", "tickets_test"),
        ("train", "eval"),
        ("tickets", "tickets.dev"),
        ("Car_TrainSet", "Car_TestSet"),
        ("训练集", "测试集"),
    ],
)
def test_held_out_data_is_never_merged_into_training(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.jsonl").write_bytes(LINES)
    for paths in (tmp_path, f"{tmp_path}/*.jsonl"):
        with pytest.raises(InputError, match="several corpora or splits"):
            read_pairs(paths)
    assert len(read_pairs(sorted(tmp_path.iterdir()))) == 4


@pytest.mark.parametrize("names", [("test-0", "test-1"), ("latest", "devices"), ("train", "extra")])
def test_other_names_are_no_splits(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.jsonl").write_bytes(LINES)
    assert len(read_pairs(tmp_path)) == 4


@pytest.mark.parametrize("header", ["id,text,kind,field", ",text,kind,field", "Tickets\n\nid,text,kind,field"])
def test_a_data_row_with_usual_names_is_not_the_header(tmp_path, header):
    rows = ["1,first,bug,x", "2,second,bug,y", "3,third,question,title", "4,fourth,bug,z"]
    path = saved(tmp_path / "a.csv", "\n".join([header, *rows]))
    assert [record.source for record in read_records(path)] == ["first", "second", "third", "fourth"]


def test_nor_is_it_where_the_header_has_no_usual_name(tmp_path):
    path = saved(tmp_path / "a.csv", "id,note,kind,field\n1,first,bug,x\n2,second,question,title\n")
    with pytest.raises(InputError, match="line 1 has no usual column names"):
        list(read_records(path))
    assert [record.source for record in read_records(path, source_column="note")] == ["first", "second"]


def test_a_table_that_was_saved_as_text_is_not_read_as_lines(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("Tickets\r\nid\tText\r\n1\tIt jams\r\n".encode("utf-16"))
    with pytest.raises(InputError, match=r"line 2 looks like the header.*--format tsv"):
        list(read_records(path, encoding="utf-16"))
    assert [record.source for record in read_records(path, encoding="utf-16", format="tsv")] == ["It jams"]
    assert len(list(read_records(path, encoding="utf-16", format="text"))) == 3


def test_plain_text_with_only_carriage_returns(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\rtwo\r")
    assert [record.source for record in read_records(tmp_path / "a.txt")] == ["one", "", "two"]


@pytest.mark.parametrize("orient", ["columns", "records", "table", "lists"])
def test_the_json_layouts_of_a_table(tmp_path, orient):
    text = json.dumps(COLUMNS) if orient == "lists" else pandas.DataFrame(COLUMNS).to_json(orient=orient, indent=1)
    assert list(read_pairs(saved(tmp_path / "a.json", text))) == PAIRS


def test_numbers_and_times_that_python_or_json_lack(tmp_path):
    (record,) = read_records(saved(tmp_path / "a.json", '[{"id": 18446744073709551615, "text": NaN}]'))
    assert (record.fields["id"], record.source) == (2**64 - 1, "")
    times = pyarrow.array(np.array([1, 10**18 + 1], "datetime64[ns]"))
    pyarrow.parquet.write_table(pyarrow.table(COLUMNS | {"at": times}), tmp_path / "a.parquet")
    assert list(read_pairs(tmp_path / "a.parquet")) == PAIRS


def test_nested_fields_by_their_path(tmp_path):
    turns = [{"role": "user", "says": "It jams."}, {"role": "tool"}, {"role": "agent", "says": "Reboot."}]
    records = [{"ticket": {"subject": "Jam"}, "turns": turns}, {"ticket": None, "turns": []}]
    path = saved(tmp_path / "a.json", json.dumps(records))
    with pytest.raises(InputError, match=r"--source-column turns\.says"):
        read_pairs(path)
    for column, source in {"turns.says": "It jams. Reboot.", "turns.0.says": "It jams."}.items():
        assert list(read_pairs(path, source_column=column, target_column="ticket.subject")) == [
            (source, "Jam"),
            ("", ""),
        ]
    with pytest.raises(InputError, match=r"turns has fields of its own.*turns\.says"):
        read_pairs(path, source_column="turns", target_column="ticket.subject")


def test_each_target_column_is_a_reference(tmp_path):
    (record,) = read_records(saved(tmp_path / "a.csv", "text,a,b\nx,y,z\n"), target_column=["a", "b"])
    assert record.targets == ("y", "z")


def test_a_models_own_columns_come_before_the_usual_names(tmp_path):
    path = saved(tmp_path / "a.csv", "Problem,text,Fix\njam,It jams,Reboot\n")
    trained = read_pairs(path, source_column=["Problem", "text"], target_column="Fix").columns
    assert [record[:2] for record in read_records(path).as_trained(trained)] == [("jam\nIt jams", ("Reboot",))]
    assert [record.source for record in read_records(path, source_column="text").as_trained(trained)] == ["It jams"]
    assert as_texts([{"body": "Other"}], trained) == ["Other"]
    with pytest.warns(InputWarning, match="has no Problem"):
        assert as_texts([{"text": "Half"}], trained) == ["Half"]
    assert as_texts([{"id": "7", "text": "Named"}], TrainedColumns(sources=("1",))) == ["Named"]


def test_a_folder_that_hugging_face_saved(tmp_path):
    table, split = pyarrow.table(COLUMNS), tmp_path / "train"
    split.mkdir()
    with pyarrow.ipc.new_stream(split / "data-00000-of-00001.arrow", table.schema) as writer:
        writer.write_table(table)
    for file in (split / "state.json", split / "dataset_info.json", tmp_path / "dataset_dict.json"):
        file.write_text("{}")
    assert list(read_pairs(split)) == PAIRS
    with pytest.raises(InputError, match=f"several splits. Name one: {split}"):
        read_pairs(tmp_path)
    polars.DataFrame(COLUMNS).write_ipc(tmp_path / "a.arrow")
    assert list(read_pairs(tmp_path / "a.arrow")) == PAIRS


def hugging_face(columns):
    return pytest.importorskip("datasets").Dataset.from_dict(columns)


def nullable_pandas(columns):
    return pandas.DataFrame(columns, index=range(9, 9 - len(columns["text"]), -1)).convert_dtypes()


@pytest.mark.parametrize("make", [pandas.DataFrame, nullable_pandas, polars.DataFrame, pyarrow.table, hugging_face])
def test_frames_and_their_columns(make):
    frame = make({name: [*values, None] for name, values in COLUMNS.items()})
    assert list(read_pairs(frame)) == list(as_pairs(frame)) == [*PAIRS, ("", "")]
    assert as_texts(frame) == as_texts(frame["text"]) == [*COLUMNS["text"], ""]


def test_a_dictionary_of_splits_is_refused():
    with pytest.raises(InputError, match=r"holds train, test\. Pass one split"):
        as_pairs({"train": PAIRS, "test": PAIRS})
