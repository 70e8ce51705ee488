import pytest

from pgn_tf.serving.export import export_next_version
from pgn_tf.serving.saved_model import Export
from pgn_tf.serving.server import LocalServer


@pytest.fixture(scope="session")
def folder(trained_model, tmp_path_factory):
    """The one export that these tests share: version 1 of the model "news"."""
    return export_next_version(trained_model, tmp_path_factory.mktemp("models") / "news")


@pytest.fixture(scope="session")
def export(folder):
    return Export(folder)


@pytest.fixture(scope="session")
def server(folder):
    with LocalServer(folder.parent, rest_port=0) as server:
        yield server


@pytest.fixture(scope="session")
def texts(unseen_pairs):
    return [source for source, _ in unseen_pairs]
