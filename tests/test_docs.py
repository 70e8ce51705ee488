import csv
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_example_runs(pairs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"train.csv": pairs[:200], "dev.csv": pairs[200:220]}.items():
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([("text", "summary"), *rows])
    (example,) = python_blocks("README.md")
    exec(example, {})
    assert len(re.findall(r"^\['.+'\]$", capsys.readouterr().out, re.MULTILINE)) == 2


def test_the_layers_example_runs():
    names = {}
    exec(*python_blocks("docs/model.md"), names)
    assert names["model"].output_shape[0] == (None, None, 1000)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
