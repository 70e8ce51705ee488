import pytest

from pgn_tf.serving.saved_model import Export
from pgn_tf.serving.server import LocalServer


@pytest.fixture(scope="session")
def folder(exported):
    return exported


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
