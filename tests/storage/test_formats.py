"""Each archive here holds a run, a .keras file and an export as one release wrote them."""

import json
import tarfile
import zipfile
from pathlib import Path

import pytest

import pgn_tf
from pgn_tf.storage.run_folder import RunFolder

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def recorded(stored):
    return json.loads((stored / "recorded.json").read_text())


def test_this_release_is_recorded():
    assert f"{pgn_tf.__version__}.tar.xz" in [archive.name for archive in ARCHIVES]


@pytest.mark.parametrize("name", ["run", "model.keras", "export"])
@pytest.mark.slow
def test_a_stored_model_gives_its_recorded_summaries(stored, name):
    expected = recorded(stored)["results"]
    results = pgn_tf.load(stored / name).decode([row["text"] for row in expected])
    assert [result.summary for result in results] == [row["summary"] for row in expected]
    assert [result.score for result in results] == pytest.approx([row["score"] for row in expected], abs=1e-3)
    confidences = [row.get("confidence") for row in expected]
    assert [result.confidence for result in results] == pytest.approx(confidences, abs=1e-3)


@pytest.mark.slow
def test_a_stored_run_goes_on_from_where_it_was(stored):
    run = RunFolder(stored / "run")
    before, rows = run.read_progress(), recorded(stored)["results"]
    pgn_tf.train(recorded(stored)["pairs"], run.path, steps=before.step + 1, xla=False, quiet=True, tensorboard=False)
    after = run.read_progress()
    assert after.step == before.step + 1
    assert after.best_dev_loss == pytest.approx(before.best_dev_loss, abs=0.01)
    assert pgn_tf.load(run.path).summarize([row["text"] for row in rows[:4]]) == [row["summary"] for row in rows[:4]]


def test_a_version_1_model_is_migrated_step_by_step(released):
    with zipfile.ZipFile(released / "model.keras") as archive:
        config = json.loads(archive.read("config.json"))["config"]
    config["vocabulary"]["entries"] = config["vocabulary"]["entries"].replace("\tmild\tmild", "\tcafé\tCafé")
    assert (config["format_version"], "safeguards" in config["model"]) == (1, False)

    model = pgn_tf.PointerGenerator.from_config(config)
    (entry,) = [entry for entry in model.vocabulary.entries if entry.spelling == "Café"]
    words = model.reader.tokenizer(["CAFÉ cafe\u0301"], 2).words.values
    assert {model.vocabulary.column("word")[index] for index in model.vocabulary.table.lookup(words)} == {entry.word}
    assert (entry.is_name, model.config.safeguards, model.calibration) == (True, True, None)
    assert model.get_config()["format_version"] == 2

    config["model"]["wiring"] = "see2017"
    assert not pgn_tf.PointerGenerator.from_config(config).config.safeguards


@pytest.mark.parametrize(
    ("name", "part"), [("run", "config.json"), ("export", "1/assets.extra/description.json"), ("model.keras", None)]
)
def test_a_newer_format_asks_for_an_upgrade(stored, name, part):
    def newer(content):
        """A later version may also have fields that this one would refuse."""
        later = content.replace(b'"format_version": ', b'"format_version": 99')
        return later.replace(b'"settings": {', b'"settings": 0, "x": {').replace(b'"model": {', b'"model": {"x": 0,')

    path = stored / name
    if part:
        (path / part).write_bytes(newer((path / part).read_bytes()))
    else:
        with zipfile.ZipFile(path.rename(stored / "old")) as old, zipfile.ZipFile(path, "w") as new:
            for member in old.namelist():
                new.writestr(member, newer(old.read(member)))
    with pytest.raises(pgn_tf.InputError, match=r"version 99.*Upgrade"):
        pgn_tf.load(path)
