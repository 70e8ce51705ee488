"""Which fields become the source and the target."""

import json

import pytest

from pgn_tf.data.corpus import read_pairs, read_records
from pgn_tf.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def save(record):
        path = tmp_path / "a.jsonl"
        path.write_text(json.dumps(record))
        return path

    return save


def own_names(names):
    return {name: name for name in names.split()}


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("id Highlights ARTICLE", {}, ("ARTICLE", "Highlights")),
        ("标题 正文", {}, ("正文", "标题")),
        ("Input_Text target_text", {}, ("Input_Text", "target_text")),
        ("article abstract", {}, ("article", "abstract")),
        ("title abstract", {}, ("abstract", "title")),
        ("摘要 标题", {}, ("摘要", "标题")),
        ("title text source target", {}, ("source", "target")),
        ("title text summary", {"target_column": "TITLE"}, ("text", "title")),
        ("title text summary", {"source_column": "summary"}, ("summary", "title")),
        ("a b c", {"source_column": ["c", 1], "target_column": 2}, ("c\na", "b")),
        ("2 1", {"source_column": "1", "target_column": "2"}, ("1", "2")),
    ],
)
def test_columns_are_found(saved, names, options, expected):
    assert read_pairs(saved(own_names(names)), **options)[0] == expected


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("source content title", {}, "source or content.*--source-column source --source-column content"),
        ("article abstract title", {}, "abstract or title.*--target-column abstract"),
        ("id longest_one shorter", {}, "id .*--source-column longest_one --target-column shorter"),
        ("text", {}, "needs two columns"),
        ("text title", {"source_column": "body"}, "--source-column body is not one of the columns text"),
        ("text title", {"target_column": 3}, "--target-column 3 is not one"),
        ("text title", {"target_column": 0}, "--target-column 0 is not one"),
        ("text title", {"column": "text"}, "Unknown option column"),
    ],
)
def test_doubt_is_an_error_that_names_the_option(saved, names, options, message):
    with pytest.raises(InputError, match=message):
        read_pairs(saved(own_names(names)), **options)


def test_two_columns_with_one_name(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,text,title\na,b,c\n")
    with pytest.raises(InputError, match="--source-column 'text 1'"):
        read_pairs(path)
    assert read_pairs(path, source_column=2)[0] == ("b", "c")


def test_lists(saved):
    assert read_pairs(saved({"source": ["A.", "B."], "target": ["c"]}))[0] == ("A. B.", "c")
    path = saved({"source": "a", "target": ["b", "c"]})
    with pytest.raises(InputError, match=r"line 1.*--target-list alternatives.*--target-list sentences"):
        read_pairs(path)
    assert list(read_pairs(path, target_list="sentences")) == [("a", "b\nc")]
    assert list(read_pairs(path, target_list="alternatives")) == [("a", "b"), ("a", "c")]


@pytest.mark.parametrize(("value", "text"), [(None, ""), (float("nan"), ""), ([], ""), (1984, "1984")])
def test_values_that_are_not_strings(saved, value, text):
    assert list(read_pairs(saved({"source": "a", "target": value}))) == [("a", text)]


@pytest.mark.parametrize("value", [True, [["a"]]])
def test_values_that_are_not_text(saved, value):
    with pytest.raises(InputError, match="line 1: source must be a text"):
        read_pairs(saved({"source": value, "target": "b"}))


@pytest.mark.parametrize(
    "record",
    [
        {"notes": "a"},
        {"abstract": "a", "id": 1},
        {"text": "a", "title": "b", "summary": "c"},
        {"text": "a", "title": {}},
    ],
)
def test_a_target_that_is_not_needed_causes_no_error(saved, record):
    assert [(read.source, read.targets) for read in read_records(saved(record))] == [("a", ())]


@pytest.mark.parametrize("name", ["target", "abstract"])
def test_a_source_that_is_not_needed_may_be_absent(saved, name):
    (read,) = read_records(saved({name: "a", "prediction": "b"}), need_source=False, need_target=True)
    assert (read.source, read.targets) == ("", ("a",))


def test_the_only_field_of_a_first_record_is_no_source_if_later_records_have_more(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"summary": "a"}\n{"text": "b c", "summary": "b"}\n')
    with pytest.raises(InputError, match=r"line 2 has the columns .* the first record has only summary"):
        list(read_records(tmp_path / "a.jsonl"))
