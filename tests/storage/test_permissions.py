import stat
from pathlib import Path

import pytest

from pgn_tf import InputError, TensorBoard
from pgn_tf.storage.permissions import shut_out_by
from pgn_tf.storage.run_folder import RunFolder
from tests.tiny import tiny_model


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "shut_out"),
    [(0o755, 0o644, 0), (0o755, 0o640, 0o007), (0o755, 0o600, 0o077), (0o700, 0o644, 0o077), (0o750, 0o644, 0o007)],
)
def test_whoever_cannot_read_the_data_is_shut_out(tmp_path, folder_mode, file_mode, shut_out):
    data = tmp_path / "data" / "pairs.csv"
    data.parent.mkdir(folder_mode)
    data.touch(file_mode)
    (tmp_path / "run").mkdir()
    assert shut_out_by([data], tmp_path / "run") == shut_out


def test_a_run_is_private_from_its_start_and_each_file_is_by_its_end(tmp_path):
    (tmp_path / "pairs.csv").touch(0o600)
    run = RunFolder(tmp_path / "run")
    with run.locked(private_as=[tmp_path / "pairs.csv"]):
        assert stat.S_IMODE(run.path.stat().st_mode) == 0o700
        run.create(tiny_model())
    assert {stat.S_IMODE(file.stat().st_mode) & 0o077 for file in run.path.rglob("*")} == {0}


def test_a_url_is_refused_and_makes_no_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tiny_model()
    writes = [model.export, model.save, TensorBoard, lambda url: RunFolder(Path(url)).locked().__enter__()]
    for write in writes:
        with pytest.raises(InputError, match="ram:// address"):
            write("ram://bucket/pgn/1.keras")
    assert not list(tmp_path.iterdir())
