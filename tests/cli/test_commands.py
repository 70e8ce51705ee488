import gzip
import json
import re
import signal
import subprocess
import sys

import pandas
import pytest
from typer.testing import CliRunner

import pgn_tf
from pgn_tf.cli import app
from pgn_tf.interface.summarizer import Summarizer

COMMAND = [sys.executable, "-m", "pgn_tf"]


@pytest.fixture(scope="module")
def folder(trained_model, unseen_pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    trained_model.save(folder / "model.keras")
    records = [{"id": i, "text": source, "summary": target} for i, (source, target) in enumerate(unseen_pairs)]
    with gzip.open(folder / "pairs.jsonl.gz", "wt") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    (folder / "broken.jsonl").write_text('{"source": "a", "target": "b"}\n{"source": "a", "tar')
    (folder / "empty.jsonl").touch()
    (folder / "one.txt").write_text("one line\n")
    (folder / "book.xlsx").write_bytes(b"PK\x03\x04")
    (folder / "page.html").write_text("<p>A page")
    (folder / "bad.toml").write_text("steps = ")
    return folder


@pytest.fixture
def invoke(folder, trained_model, monkeypatch):
    """Runs a command in this process, on the model that is already traced."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr("pgn_tf.cli.models.load", lambda _: trained_model)

    def run(command, *arguments):
        return CliRunner().invoke(app, [*command.split(), *arguments], catch_exceptions=False).stdout.splitlines()

    return run


@pytest.mark.slow
def test_the_demo_copies_unseen_names_over_grpc(tmp_path):
    done = subprocess.run([*COMMAND, "demo", "--out", tmp_path], capture_output=True, text=True, check=True)
    assert "synthetic" in done.stderr
    assert len(re.findall(r"Copied: .*\[[A-Z][a-z]{7}\]", done.stdout)) == 5
    assert (tmp_path / "models" / "pgn" / "1" / "saved_model.pb").is_file()


@pytest.mark.slow
def test_summarize_reads_standard_input_and_says_only_what_was_cut(folder, trained_model, unseen_pairs):
    texts = [unseen_pairs[0][0], "", "中文\u2028still one line", "word " * 500]
    done = subprocess.run(
        [*COMMAND, "summarize", folder / "model.keras"],
        input="\r\n".join(texts).encode(),
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode().split("\n") == [*trained_model.summarize(texts), ""]
    assert re.fullmatch(r"Sources cut to the model's \d+ tokens: 1\.\n", done.stderr.decode())


def test_help_does_not_import_tensorflow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"], capture_output=True, text=True
    )
    assert "--minutes" in re.sub(r"\x1b\[[\d;]*m", "", done.stdout)
    assert "| tensorflow" not in re.sub(" +", " ", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.jsonl --out new", "absent.jsonl"),
        ("train empty.jsonl --out new", "empty.jsonl"),
        ("train broken.jsonl --out new", "line 2"),
        ("train pairs.jsonl.gz --out new --steps 0", "steps cannot be 0"),
        ("train pairs.jsonl.gz --out new --config bad.toml", "bad.toml is not valid TOML"),
        ("convert broken.jsonl --out new.jsonl", "line 2"),
        ("summarize absent one.txt", "no model at absent"),
        ("train book.xlsx --out new", "book.xlsx as a workbook"),
        ("summarize localhost:8500 one.txt", "write grpc://host:port/name"),
        ("summarize . one.txt --sample", "Sampling needs a run"),
        ("evaluate pairs.jsonl.gz model.keras", "pairs.jsonl.gz is neither a run folder"),
        ("summarize one.txt one.txt", "neither a run folder"),
        ("summarize model.keras one.txt --n-best 2", "needs --json"),
        ("convert . --out empty.jsonl --format jsonl", "would overwrite the input"),
        ("summarize model.keras e*.jsonl --out ./empty.jsonl", "would overwrite the input"),
        ("explain model.keras page.html --out page.html", "would overwrite the input"),
        ("evaluate model.keras empty.jsonl --details empty.jsonl", "would overwrite the input"),
        ("summarize model.keras one.txt --out new.txt", "must end in one of .csv"),
        ("evaluate --predictions one.txt pairs.jsonl.gz --by team", "--by team is not one of the columns"),
        ("export . new", "neither a run folder"),
        ("evaluate --predictions one.txt pairs.jsonl.gz", "1 lines, but the data has 40"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(folder, arguments, message):
    before = set(folder.iterdir())
    done = subprocess.run([*COMMAND, *arguments.split()], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert set(folder.iterdir()) == before


def test_json_keeps_the_records_fields_and_takes_the_options_of_python(invoke, trained_model, unseen_pairs):
    flags = "--json --n-best 2 --min-length 5 --banned-words hires --banned-words leaves --prefix"
    lines = [json.loads(line) for line in invoke(f"summarize model.keras pairs.jsonl.gz {flags}", "Just in:")]
    options = {"n_best": 2, "min_length": 5, "banned_words": ["hires", "leaves"], "prefix": "Just in:"}
    results = trained_model.decode([source for source, _ in unseen_pairs], **options)
    assert [(line["id"], line["input_summary"]) for line in lines] == list(enumerate(t for _, t in unseen_pairs))
    for line, result in zip(lines, results, strict=True):
        assert [(entry["summary"], entry["score"]) for entry in line["n_best"]] == result.n_best
        assert all(line["text"][slice(*token["span"])] == token["text"] for token in line["tokens"] if token["copied"])


def test_a_command_waits_for_a_server_that_is_starting(invoke, trained_model, monkeypatch):
    events = []

    class Starting(Summarizer):
        def wait_until_ready(self, timeout):
            events.append("wait")

        def decode(self, texts, **options):
            events.append("call")
            return trained_model.decode(texts, **options)

    monkeypatch.setattr("pgn_tf.cli.models.load", lambda _: Starting())
    assert invoke("summarize grpc://localhost:1/pgn one.txt") == trained_model.summarize(["one line"])
    assert events == ["wait", "call"]


def test_a_threshold_withholds_and_evaluate_helps_to_choose_one(invoke, unseen_pairs, tmp_path):
    (tmp_path / "texts.txt").write_text(f"{unseen_pairs[0][0]}\nasdf qwer\n")
    sure, unsure = map(
        json.loads, invoke("summarize model.keras --json --min-confidence 0.5", str(tmp_path / "texts.txt"))
    )
    assert (sure["status"], unsure["status"], unsure["summary"]) == ("ok", "withheld", "")
    assert unsure["confidence"] < 0.5 < sure["confidence"]
    report = "\n".join(invoke("evaluate model.keras pairs.jsonl.gz"))
    assert "--min-confidence" in report and "unsupported names" in report


def test_the_command_shows_its_own_warnings_and_hides_those_of_libraries():
    code = "from pgn_tf.cli.terminal import *; prepare(); warnings.warn('theirs'); warnings.warn('ours', InputWarning)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "Warning: ours\n"


def test_sampling_flags(invoke, trained_model, unseen_pairs):
    results = trained_model.sample([source for source, _ in unseen_pairs], temperature=2, seed=5)
    assert invoke("summarize model.keras pairs.jsonl.gz --temperature 2 --seed 5") == [r.summary for r in results]


def test_score(invoke, trained_model, unseen_pairs):
    lines = [json.loads(line) for line in invoke("score model.keras pairs.jsonl.gz --json")]
    assert [(line["tokens"], line["log_probs"], line["p_gen"]) for line in lines] == trained_model.score(unseen_pairs)


def test_evaluate_gives_the_same_rouge_for_a_model_and_for_its_summaries(invoke, tmp_path):
    (tmp_path / "summaries.txt").write_text("\n".join(invoke("summarize model.keras pairs.jsonl.gz --max-length 2")))
    (from_model,) = map(json.loads, invoke("evaluate model.keras pairs.jsonl.gz --json --max-length 2"))
    (from_file,) = map(
        json.loads, invoke("evaluate pairs.jsonl.gz --json --predictions", str(tmp_path / "summaries.txt"))
    )
    assert 40 < from_model["rouge1"] == from_file["rouge1"] < 90
    assert any("lead" in line.lower() for line in invoke("evaluate model.keras pairs.jsonl.gz"))


def test_convert_inspect_and_explain(invoke, unseen_pairs, tmp_path):
    invoke("convert pairs.jsonl.gz --out", str(tmp_path / "plain.jsonl"))
    assert list(pgn_tf.read_pairs(tmp_path / "plain.jsonl")) == unseen_pairs
    assert re.search(
        r"dev pairs in train +40", "\n".join(invoke("inspect pairs.jsonl.gz --dev", str(tmp_path / "plain.jsonl")))
    )
    invoke("explain model.keras pairs.jsonl.gz --out", str(tmp_path / "page.html"))
    assert unseen_pairs[-1][1].split()[0] in (tmp_path / "page.html").read_text()


def test_out_adds_columns_to_documents_and_to_tables(invoke, trained_model, unseen_pairs, tmp_path):
    (tmp_path / "mail").mkdir()
    for number, (source, _) in enumerate(unseen_pairs[:3]):
        (tmp_path / "mail" / f"{number}.md").write_text(f"**{source}**")
    invoke("summarize model.keras", str(tmp_path / "mail"), "--out", str(tmp_path / "mail.csv"))
    invoke("summarize model.keras pairs.jsonl.gz --out", str(tmp_path / "pairs.xlsx"))
    documents, table = pandas.read_csv(tmp_path / "mail.csv"), pandas.read_excel(tmp_path / "pairs.xlsx")
    assert documents["file"].tolist() == [str(tmp_path / "mail" / f"{number}.md") for number in range(3)]
    assert documents["summary"].tolist() == trained_model.summarize(table[["text"]][:3])
    assert table.columns.tolist() == ["id", "text", "summary", "pgn_summary", "confidence", "status"]
    assert table["summary"].tolist() == [target for _, target in unseen_pairs]
    assert set(table["status"]) == {"ok"} and table["confidence"].between(0.5, 1).all()


def test_details_groups_and_comparisons(invoke, tmp_path):
    data, a, b = (tmp_path / name for name in ("data.csv", "a.txt", "b.txt"))
    data.write_text("team,text,title\nx,a b 1,a b\ny,c d,c d\nx,e,\ny,f g,f g\n")
    a.write_text("a b\nc 7\ne\nz\n")
    b.write_text("a b\nc d\ne\nf g\n\n")
    (report,) = map(
        json.loads, invoke(f"evaluate {data} --predictions {a} --by team --json --details {tmp_path}/d.jsonl")
    )
    assert [(row["group"], row["count"], row["rouge1"]) for row in report["groups"]] == [("y", 2, 25), ("x", 1, 100)]
    rows = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    found = [(row["text"], row["rouge1"], row["unsupported"]) for row in rows]
    assert found == [("f g", 0, ""), ("c d", 50, "7"), ("a b 1", 100, ""), ("e", None, "")]
    (compared,) = map(json.loads, invoke(f"compare {a} {b} {data} --json"))
    assert (compared["difference"]["rouge1"], [move["number"] for move in compared["gains"]]) == (50, [4, 2])
    assert "no difference" in "".join(invoke("compare model.keras ./model.keras pairs.jsonl.gz"))


def test_explain_puts_the_worst_first(invoke, unseen_pairs, tmp_path):
    records = [{"text": source, "title": target} for source, target in unseen_pairs[:3]]
    records[1]["title"] = "<b>Nothing alike"
    (tmp_path / "a.json").write_text(json.dumps(records))
    invoke(f"explain model.keras {tmp_path}/a.json --sort rouge --top 1 --out {tmp_path}/page.html")
    page = (tmp_path / "page.html").read_text()
    assert re.findall(r"<h2>Summary (\d)", page) == ["2"]
    assert "&lt;b&gt;Nothing alike" in page and "ROUGE-1 0.0" in page


@pytest.mark.slow
def test_a_pipe_is_answered_line_by_line_and_may_stay_open_at_an_interrupt(folder, trained_model, unseen_pairs):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "summarize", folder / "model.keras"], text=True, **pipes) as process:
        for source, _ in unseen_pairs[:2]:
            print(source, file=process.stdin, flush=True)
            assert [process.stdout.readline().rstrip()] == trained_model.summarize([source])
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "Fatal" in process.stderr.read()) == (130, False)
