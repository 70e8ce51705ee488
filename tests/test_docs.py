"""Runs the examples in the docs, in a folder that has the files that they name."""

import csv
import json
import re
import shlex
import shutil
import struct
from pathlib import Path

import pandas
import pyarrow.parquet
import pytest
import tensorflow as tf
from typer.testing import CliRunner

import pgn_tf
from pgn_tf.cli import app
from pgn_tf.cli.options import read_config_file
from pgn_tf.cli.training import GROUPS
from pgn_tf.storage.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FLAGS_ONLY = {"serve", "import-checkpoint"}  # one never ends, and the other needs a 2017 checkpoint


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line.replace(" &", ""), comments=True)[1:] for line in lines if line.startswith("pgn-tf ")]


def pages_with(examples):
    return pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)


def write_corpora(folder, pairs):
    def write_csv(name, header, rows, encoding="utf-8"):
        with (folder / name).open("w", newline="", encoding=encoding) as file:
            csv.writer(file).writerows([header, *rows])

    sources, targets = zip(*pairs, strict=True)
    for name in ("pairs.csv", "train.csv", "dev.csv", "test.csv"):
        write_csv(name, ("text", "summary"), pairs)
    tickets = pandas.DataFrame({"Product": "printer", "Description": sources, "Subject": targets})
    for name in ("solved.xlsx", "checked.xlsx"):
        tickets.to_excel(folder / name, index=False)
    tickets.drop(columns="Subject").to_excel(folder / "new.xlsx", index=False)
    (folder / "mail").mkdir()
    (folder / "mail/1.eml").write_text(f"Subject: Hello\n\n{sources[0]}")
    write_csv("tickets.csv", ("Question", "Dialogue", "Report"), [("车不动", "换电瓶了吗", "更换电瓶")], "gb18030")
    for name, lines in {"texts.txt": sources[:2], "summaries.txt": targets}.items():
        (folder / name).write_text("\n".join(lines))
    records = [json.dumps({"source": source, "target": target}) for source, target in pairs]
    (folder / "test.jsonl").write_text("\n".join(records))
    (folder / "shards").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"text": sources, "title": targets}), folder / "shards/train-0.parquet")

    example = tf.train.Example()
    for name, text in {"article": b"a b c .", "abstract": b"<s> a b . </s>"}.items():
        example.features.feature[name].bytes_list.value.append(text)
    (folder / "finished_files/chunked").mkdir(parents=True)
    for name in ("chunked/train_000.bin", "val.bin"):
        (folder / "finished_files" / name).write_bytes(
            struct.pack("<q", example.ByteSize()) + example.SerializeToString()
        )
    (folder / "finished_files/vocab").write_text("a 3\nb 2\n. 1\n")


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    with pgn_tf.LocalServer(shutil.copytree(exported.parent, tmp_path_factory.mktemp("docs") / "pgn")) as server:
        yield server


@pytest.fixture
def folder(pairs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpora(tmp_path, pairs[:40])
    return tmp_path


@pages_with(commands)
@pytest.mark.slow
def test_commands_run(page, folder, trained_model, server):
    if not any(command[0] == "train" for command in commands(page)):
        with RunFolder(folder / "run").locked():
            RunFolder(folder / "run").create(trained_model)
    for name, *arguments in commands(page):
        arguments = [argument.replace("localhost:8500", server.address) for argument in arguments]
        if name in FLAGS_ONLY or page.name == "README.zh.md":  # which repeats the README's commands
            arguments.append("--help")
        elif name == "train":
            arguments += ["--steps", "1", "--no-tensorboard", "--no-xla"]
            arguments += ["--dev", "dev.csv"] if page.name == "README.md" else []
        done = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output
    if page.name == "guide.md":
        assert pandas.read_excel("subjects.xlsx").columns.tolist()[1:] == [
            "Description",
            "summary",
            "confidence",
            "status",
        ]
        assert pandas.read_excel("errors.xlsx")["rouge1"].is_monotonic_increasing
        assert (folder / "worst.html").read_text().count("<article>") == 10
        assert "B - A" in done.output


@pages_with(lambda page: blocks(page, "python"))
@pytest.mark.slow
def test_python_runs(page, folder, pairs, trained_model, server):
    trained_model.save("copy.keras")
    sources, targets = map(list, zip(*pairs[:3], strict=True))
    names = {"pgn_tf": pgn_tf, "model": pgn_tf.load("copy.keras"), "pairs": pairs[:40], "dev_pairs": pairs[40:42]}
    names |= {"texts": sources, "sources": sources, "summaries": targets, "references": targets}
    names["frame"] = pandas.DataFrame({"body": sources, "subject": targets})
    names["model"].compile(jit_compile=False)
    for block in blocks(page, "python"):
        quick = re.sub(r"steps=\d+", "steps=2", block).replace("model.compile()", "model.compile(jit_compile=False)")
        exec(quick.replace("localhost:8500", server.address), names)


def test_the_config_file_is_read(tmp_path):
    (tmp_path / "options.toml").write_text(*blocks(ROOT / "docs/training.md", "toml"))
    assert read_config_file(tmp_path / "options.toml", GROUPS.values())["decoder_size"] == 256


@pages_with(None)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
