import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real corpora and samples, which is not part of the project."""
    folder = Path(os.environ.get("PGN_TF_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real corpora: set PGN_TF_DATA to their folder")
    return folder
