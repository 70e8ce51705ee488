"""Finding files, and streaming their pairs and records."""

import io
import json
import os
import re
import subprocess
import sys

import pytest

from pgn_tf.data.corpus import read_pairs, read_records
from pgn_tf.errors import InputError


def save(path, *names):
    path.write_text("".join(json.dumps({"source": name, "target": name.upper()}) + "\n" for name in names))
    return path


def sources(pairs):
    return "".join(pair.source for pair in pairs)


def test_files_folders_and_patterns(tmp_path):
    second, first = save(tmp_path / "part [2].jsonl", "c"), save(tmp_path / "part [1].jsonl", "a", "b")
    for stray in ["README.txt", "vocab", "._part.jsonl"]:
        (tmp_path / stray).write_text("not a corpus")
    assert sources(read_pairs(str(first))) == "ab"
    assert sources(read_pairs([second, first])) == "cab"
    assert sources(read_pairs(tmp_path)) == sources(read_pairs(f"{tmp_path}/part*")) == "abc"


def test_parallel_files_are_read_once_and_keep_their_blank_lines_as_records(tmp_path):
    (tmp_path / "train.src").write_text("a\n\nb\n")
    assert [record.source for record in read_records(tmp_path)] == ["a", "", "b"]
    (tmp_path / "train.tgt").write_text("A\n\n\n")
    assert list(read_pairs(tmp_path / "train.*")) == [("a", "A"), ("b", "")]
    assert [record.targets for record in read_records(tmp_path, need_target=True)] == [("A",), ("",), ("",)]


@pytest.mark.parametrize("longer", ["a.src", "a.tgt"])
def test_only_blank_lines_may_follow_the_end_of_the_other_parallel_file(tmp_path, longer):
    for name in ("a.src", "a.tgt"):
        (tmp_path / name).write_text("one\n" + "\n \n" * (name == longer))
    assert list(read_pairs(tmp_path)) == [("one", "one")]
    (tmp_path / longer).write_text("one\n\ntwo\n")
    with pytest.raises(InputError, match=f"{longer} has 3 lines"):
        list(read_pairs(tmp_path))


@pytest.mark.parametrize("other", ["test.jsonl", "train.csv"])
def test_a_folder_of_splits_or_of_several_formats_is_refused(tmp_path, other):
    save(tmp_path / "train.jsonl", "a")
    save(tmp_path / other, "b")
    with pytest.raises(InputError, match="several corpora or splits"):
        read_pairs(tmp_path)


def test_missing_input_is_refused_at_once(tmp_path):
    for paths in [tmp_path / "a.csv", tmp_path / "*.csv", tmp_path, [], "", [("a source", "a target")]]:
        for read in (read_pairs, read_records):
            with pytest.raises(InputError):
                read(paths)


def test_a_corpus_indexes_like_a_list(tmp_path):
    corpus = read_pairs(save(tmp_path / "a.jsonl", *"abcde"))
    expected = [(name, name.upper()) for name in "abcde"]
    assert len(corpus) == 5
    for index in [0, 4, -1, -5, slice(2), slice(1, 99, 2), slice(-2, None), slice(None, None, -2), slice(3, 1)]:
        assert corpus[index] == expected[index]
    for index in [5, -6]:
        with pytest.raises(IndexError):
            corpus[index]


def test_a_corpus_streams_from_its_files(tmp_path):
    path = save(tmp_path / "a.jsonl", "a", "", "b")
    corpus = read_pairs(path)
    assert list(corpus) == list(corpus) == [("a", "A"), ("", ""), ("b", "B")]
    path.write_text(save(path, "c").read_text() + "broken")
    assert corpus[0] == ("c", "C")


def test_pairs_are_not_read_from_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.jsonl")
    for path in [tmp_path / "pipe.jsonl", "-"]:
        with pytest.raises(InputError, match="read more than once"):
            read_pairs(path)


@pytest.mark.parametrize(("line", "options"), [(b"a\n", {}), (b'{"text": "a"}\n', {"format": "jsonl"})])
def test_standard_input_streams_and_stays_open(monkeypatch, line, options):
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)  # reading ahead then ends the input instead of hanging the test
    with os.fdopen(read_end) as stdin, os.fdopen(write_end, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        records = iter(read_records("-", **options))
        for number in (1, 2):
            writer.write(line)
            record = next(records)
            assert (record.source, record.where) == ("a", f"standard input, line {number}")
        records.close()
        assert not stdin.closed


def test_no_record_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n\n \nb")))
    assert [record.source for record in read_records("-")] == ["a", "", " ", "b"]
    for content in ['text\na\n""\nb\n', "id,text\n1,a\n2,\n,\n3,b\n"]:
        (tmp_path / "a.csv").write_text(content)
        assert [record.source for record in read_records(tmp_path / "a.csv")] == ["a", "", "b"]


def test_reading_and_evaluating_do_not_import_tensorflow():
    code = "import sys, pgn_tf.data.corpus, pgn_tf.evaluation; assert not {'tensorflow', 'nltk'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def options_in(message):
    """The first advice in an error message, as keyword arguments."""
    options = {"header": False} if "--no-header" in message else {}
    for flag, value in reversed(re.findall(r"--(encoding|target-list|target-column) (\w+)", message)):
        options[flag.replace("-", "_")] = value
    return options | {"source_column": re.findall(r"--source-column (\w+)", message)}


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("AutoMaster_TrainSet_sample.csv", 4),
        ("csl_prompt_source_target.tsv", 20),
        ("csl_target_source.tsv", 20),
        ("peoples_daily_gbk.csv", 10),
        ("scitldr.jsonl", 6),
        ("src_tgt", 10),
        ("story", 4),
        ("bin", 20),
    ],
)
def test_real_samples_read_with_the_options_that_their_error_names(shared_data, tmp_path, name, count):
    path, options = shared_data / "formats" / name, {}
    try:
        read_pairs(path)
    except InputError as error:
        options = options_in(str(error))
    pairs = list(read_pairs(path, **options))
    assert len(pairs) == count
    assert all(len(source) > len(target) > 0 for source, target in pairs[:2])

    encoding = options.get("encoding", "utf-8")
    files = {file.name: file.read_bytes() for file in (path.iterdir() if path.is_dir() else [path])}
    if name != "scitldr.jsonl":  # which escapes its text
        everything = b"".join(files.values()).replace(b'""', b'"')  # as a quoted cell has it
        assert all(line.encode(encoding) in everything for pair in pairs for line in "\n".join(pair).split("\n"))
    if name != "bin":
        for file_name, data in files.items():
            windows = "\ufeff" + data.decode(encoding).removeprefix("\ufeff").replace("\n", "\r\n").rstrip()
            (tmp_path / file_name).write_bytes(windows.encode(encoding))
        assert list(read_pairs(tmp_path, **options)) == pairs
