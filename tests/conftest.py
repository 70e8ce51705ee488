import math
import os
import tarfile
from pathlib import Path

import pytest

import pgn_tf
from pgn_tf.serving.export import export_next_version
from pgn_tf.synthetic import synthetic_pairs
from pgn_tf.training.calibration import calibrate
from tests.tiny import optimized_graphs


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real corpora and samples, which is not part of the project."""
    folder = Path(os.environ.get("PGN_TF_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real corpora: set PGN_TF_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The run, .keras file and export of the first release. Tests share them, and must not change them."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "storage" / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def pairs():
    return synthetic_pairs(1600)


@pytest.fixture(scope="session")
def unseen_pairs():
    return synthetic_pairs(40, seed=1)


@pytest.fixture(scope="session")
def trained_model(pairs):
    """A small model that has learned the synthetic task. Tests share it, and must not change it."""
    sizes = {"embedding_size": 24, "encoder_size": 24, "decoder_size": 32, "attention_size": 24}
    model = pgn_tf.PointerGenerator.from_pairs(pairs, learning_rate=0.01, dropout=0.0, min_length=1, **sizes)
    model.compile()
    model.fit(model.dataset(pairs), epochs=6, verbose=0)
    model.calibration = calibrate(model, synthetic_pairs(60, seed=2), deadline=math.inf)
    return model


@pytest.fixture(scope="session")
def exported(trained_model, tmp_path_factory):
    """The export of that model, as version 1 of "news"."""
    return export_next_version(trained_model, tmp_path_factory.mktemp("models") / "news")


@pytest.fixture(scope="module", autouse=True)
def graphs_are_optimized_only_where_it_matters(request):
    """Optimizing a tiny model's graph takes far longer than running it. Exports are tested as servers run them."""
    with optimized_graphs(request.path.parent.name == "serving"):
        yield
