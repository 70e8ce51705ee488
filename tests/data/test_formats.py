"""Each format, written by other code and read back."""

import csv
import datetime
import gzip
import io
import json
import struct

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgn_tf.data.corpus import read_lines, read_pairs, read_records
from pgn_tf.data.formats import streams, structured
from pgn_tf.data.writers import json_line
from pgn_tf.errors import InputError

PAIRS = [('He said "no", twice;\u2028then\x85left.', "NA"), ("007", "1.50"), (" 中文，正文。", "null")]


def save(path, content):
    data = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def as_objects(pairs):
    return [{"source": source, "target": target} for source, target in pairs]


def as_table(pairs, header=("source", "target"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *pairs] if header else pairs)
    return text.getvalue()


def as_parquet(records):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data)
    return data.getvalue()


def as_bin(pairs):
    from tensorflow.core.example.example_pb2 import Example

    data = b""
    for source, target in pairs:
        example = Example()
        example.features.feature["article"].bytes_list.value.append(source.encode())
        example.features.feature["abstract"].bytes_list.value.append(target.encode())
        data += struct.pack("<q", example.ByteSize()) + example.SerializeToString()
    return data


WRITERS = {
    "jsonl": lambda pairs: "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in as_objects(pairs)),
    "json": lambda pairs: json.dumps(as_objects(pairs)),
    "csv": as_table,
    "tsv": lambda pairs: as_table(pairs, delimiter="\t"),
    "parquet": lambda pairs: as_parquet(as_objects(pairs)),
}

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=30)
texts = st.text(st.sampled_from('",;|\t\r\n \\\0\u2028\ufeffa中') | st.characters(codec="utf-8"), max_size=12)
lines = texts.map(lambda text: text.replace("\n", "").rstrip("\r").lstrip("\ufeff"))


def pairs_of(sources, targets):
    return st.lists(st.tuples(sources, targets).filter(lambda pair: "".join(pair).strip()), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip")


@pytest.mark.parametrize("suffix", [*WRITERS, "jsonl.gz", "json.gz", "csv.gz"])
@seeded
@given(pairs=pairs_of(texts, texts))
def test_any_text_survives(folder, suffix, pairs):
    path = save(folder / f"data.{suffix}", WRITERS[suffix.removesuffix(".gz")](pairs))
    assert list(read_pairs(path)) == pairs


@pytest.mark.parametrize("names", [("a.src", "a.tgt"), ("a.source.gz", "a.target.gz")])
@seeded
@given(pairs=pairs_of(lines, lines), end=st.sampled_from(["\n", "\r\n"]))
def test_any_line_survives_in_parallel_files(folder, names, pairs, end):
    for name, side in zip(names, zip(*pairs, strict=True), strict=True):
        path = save(folder / name, "".join(line + end for line in side))
    assert list(read_pairs(path)) == pairs


@seeded
@given(pairs=pairs_of(*[lines.map(lambda text: text.replace("\t", "").replace("\r", ""))] * 2))
def test_any_cell_survives_in_unquoted_tsv(folder, pairs):
    path = save(folder / "raw.tsv", "".join(f"{source}\t{target}\n" for source, target in [("text", "title"), *pairs]))
    assert list(read_pairs(path, quoting=False)) == pairs


@seeded
@given(source=texts, sentences=st.lists(lines.map(lambda text: f"a{text}."), min_size=1, max_size=3))
def test_any_text_survives_in_bin_and_story(folder, source, sentences):
    tagged = " ".join(f"<s> {sentence} </s>" for sentence in sentences)
    assert list(read_pairs(save(folder / "a.bin", as_bin([(source, tagged)])))) == [(source, "\n".join(sentences))]

    parts = [part.replace("\r", "") for part in [f"a{source}.", *sentences]]
    story = save(folder / "a.story", "\n\n@highlight\n\n".join(parts))
    assert list(read_pairs(story)) == [(parts[0], "\n".join(parts[1:]))]


SAVED_TABLES = {
    "LF": as_table(PAIRS, lineterminator="\n"),
    "CR": as_table(PAIRS, lineterminator="\r"),
    "byte-order mark": "\ufeff" + as_table(PAIRS),
    "no final newline": as_table(PAIRS).removesuffix("\r\n"),
    "semicolons": as_table(PAIRS, delimiter=";"),
    "tabs": as_table(PAIRS, delimiter="\t"),
    "pipes": as_table(PAIRS, delimiter="|"),
    "all quoted": as_table(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "blank rows": "\n,\n" + as_table(PAIRS).replace("\r\n", "\n\n , \n"),
    "many blank rows first": ",\n" * 50 + as_table(PAIRS),
    "title": "Summary\nExported on,Monday\n\n" + as_table(PAIRS),
    "padded title": "Report;\n;\n" + as_table(PAIRS, delimiter=";"),
    "sep line": "sep=;\n" + as_table(PAIRS, delimiter=";"),
    "padded header": as_table(PAIRS, header=(" Source ", " TARGET\u3000")),
    "trailing delimiters": as_table([(*pair, "") for pair in PAIRS]),
    "index column": as_table([(i, *pair) for i, pair in enumerate(PAIRS)], header=("", "text", "title")),
}


@pytest.mark.parametrize("name", SAVED_TABLES)
def test_tables_as_people_save_them(tmp_path, name):
    assert list(read_pairs(save(tmp_path / "DATA.CSV", SAVED_TABLES[name]))) == PAIRS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text, title\n"a, b", "c, d"\n'),
        ("a.jsonl", '\ufeff\r\n{"source": "a, b", "target": "c, d"}\r\n \r\n'),
        ("a.json", '\ufeff\n [\n{"source": "a, b",\r\n"target": "c, d"}\n]\n'),
        ("a.json", '{"source": "a, b", "target": "c, d"}\n'),
        ("a.story", "\ufeffa, b\r\n\r\n@highlight \r\n\r\nc, d\r\n"),
        ("a.story", "a, b\r\r@highlight\r\rc, d"),
    ],
)
def test_other_files_as_people_save_them(tmp_path, name, content):
    assert list(read_pairs(save(tmp_path / name, content))) == [("a, b", "c, d")]


def test_a_json_array_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(structured, "PIECE_SIZE", 7)
    monkeypatch.setattr(streams, "RECORD_LIMIT", 200)
    assert list(read_pairs(save(tmp_path / "a.json", WRITERS["json"](PAIRS * 20)))) == PAIRS * 20


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json"])
def test_another_encoding_must_be_named(tmp_path, suffix, encoding):
    content = json.dumps(as_objects(PAIRS), ensure_ascii=False) if suffix == "json" else WRITERS[suffix](PAIRS)
    path = save(tmp_path / f"a.{suffix}", content.encode(encoding))
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read_pairs(path)
    assert list(read_pairs(path, encoding=encoding)) == PAIRS


def test_quotation_marks_in_tsv_are_never_dropped_on_a_guess(tmp_path):
    path = save(tmp_path / "a.tsv", 'text\ttitle\n"Yes" he said\t5" disk\n')
    assert list(read_pairs(path)) == [('"Yes" he said', '5" disk')]

    for body in ['a\t"b"\n', 'a\t"b\nc\td"\n', '"a\tb\nc\td\n']:
        save(path, "text\ttitle\n" + body)
        with pytest.raises(InputError, match=r"line 2.*--no-quoting"):
            read_pairs(path)
        assert list(read_pairs(path, quoting=False)) == [tuple(line.split("\t")) for line in body.splitlines()]
    assert list(read_pairs(save(path, 'text\ttitle\na\t"b"\n'), quoting=True)) == [("a", "b")]


def test_a_cell_with_a_usual_name_is_no_header(tmp_path):
    path = save(tmp_path / "a.csv", "Notes,Kind\nit broke,bug\nhow so,question\nnice,praise\n")
    assert len(read_pairs(path, header=True, source_column=1, target_column=2)) == 3


def test_the_delimiter_of_a_table_with_no_header(tmp_path):
    options = {"header": False, "source_column": 1, "target_column": 2}
    assert read_pairs(save(tmp_path / "a.csv", "a, b;c\nd;e\nf;g\n"), **options)[0] == ("a, b", "c")
    path = save(tmp_path / "b.csv", "a, b;c\nd, e;f\n")
    with pytest.raises(InputError, match="--delimiter comma or --delimiter semicolon"):
        read_pairs(path, **options)
    assert read_pairs(path, delimiter="semicolon", **options)[0] == ("a, b", "c")


GOOD_LINE = '{"source": "a", "target": "b"}\n'
BROKEN = [
    ("a.jsonl", GOOD_LINE + '\n{"source": "a", "tar', "a.jsonl, line 3 is not valid JSON"),
    ("a.jsonl", GOOD_LINE + '{"source": "\\ud83d", "target": "b"}', "line 2 is not valid JSON"),
    ("a.jsonl", GOOD_LINE + '{"source": "a"}', "line 2: the record has no target"),
    ("a.jsonl", f"[{GOOD_LINE.strip()}]", "line 1 is not an object.*--format json"),
    ("a.jsonl", GOOD_LINE.encode() * 999 + b"\xff\n", "line 1000 is not utf-8"),
    ("a.json", f"[{GOOD_LINE},{GOOD_LINE},{{", "line 3, record 3 is not valid JSON"),
    ("a.json", "[1]", "record 1 is not an object"),
    ("a.csv", 'text,title\n"a\nb",c\nd,e,f\n', "line 4 does not have 2 cells"),
    ("a.csv", "text,title\na,b\ncut off", "line 3 does not have 2 cells"),
    ("a.csv", 'text,title\na,b\n"open,c\nd,e\n', "line 3: a cell opens with a quotation mark"),
    ("a.parquet", "text,title\n", "as Parquet"),
    ("a.bin", struct.pack("<q", 99) + b"short", "record 1 is cut off"),
    ("a.bin", struct.pack("<q", 2) + b"\xff\xff", "record 1 is not a tf.Example"),
    ("a.bin", "some other kind of file", "may not be a .bin file"),
    ("a.src", "a\n", "Cannot read .*a.tgt"),
    ("a.txt", "a\tb\n", "--format tsv"),
    *[(f"a.{suffix}", "", "is empty") for suffix in ["jsonl", "json", "csv", "story", "bin"]],
    ("a.csv", "text,title\n", "is empty"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        list(read_pairs(save(tmp_path / name, content)))
    assert str(tmp_path) in str(caught.value)


def test_a_cut_off_gzip_file(tmp_path):
    path = save(tmp_path / "a.jsonl.gz", GOOD_LINE * 100)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"Cannot read .*a\.jsonl\.gz"):
        list(read_pairs(path))


def test_parallel_files_of_unequal_length(tmp_path):
    save(tmp_path / "a.tgt", "1\n2\n3\n4\n")
    with pytest.raises(InputError, match=r"a\.tgt has 4 lines, .*a\.src 2"):
        list(read_pairs(save(tmp_path / "a.src", "1\n2\n")))


@pytest.mark.parametrize("suffix", [*WRITERS, "story", "bin"])
@pytest.mark.parametrize("piece", ["ab", "a\n"])
def test_the_limit_on_a_record(tmp_path, monkeypatch, suffix, piece):
    write = (WRITERS | {"bin": as_bin, "story": lambda pairs: "\n@highlight\n".join(pairs[0])})[suffix]
    monkeypatch.setattr(streams, "RECORD_LIMIT", 1000)
    path = tmp_path / f"a.{suffix}"
    assert read_pairs(save(path, write([(piece * 300 + ".", "b")])))[0] == (piece * 300 + ".", "b")
    with pytest.raises(InputError, match="larger than the limit"):
        read_pairs(save(path, write([(piece * 600, "b")])))


def test_a_cell_beyond_the_csv_modules_own_limit(tmp_path):
    pairs = [("a" * 200_000, "b")]
    assert list(read_pairs(save(tmp_path / "a.csv", as_table(pairs)))) == pairs


def test_fields_can_be_written_as_json(tmp_path):
    record = {"text": "a", "day": datetime.date(2020, 1, 2), "score": float("nan"), "tags": [1]}
    (read,) = read_records(save(tmp_path / "a.parquet", as_parquet([record])))
    assert json.loads(json_line(read.fields)) == {"text": "a", "day": "2020-01-02", "score": None, "tags": [1]}


def test_only_lf_and_crlf_end_a_line(tmp_path):
    path = save(tmp_path / "a.txt", "\ufeffa\rb\u2028c\x0c\r\n\n d \nlast")
    assert list(read_lines(path)) == ["a\rb\u2028c\x0c", "", " d ", "last"]
    with pytest.raises(InputError, match="Unknown encoding 'ansi-ish'"):
        list(read_lines(path, encoding="ansi-ish"))
