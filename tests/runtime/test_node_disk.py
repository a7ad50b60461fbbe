import shutil
from types import SimpleNamespace

import pytest

from vidgraph.errors import VidgraphError
from vidgraph.runtime.node_disk import on_node_disk


@pytest.fixture
def files(tmp_path, monkeypatch):
    for name in ("regions", "motion", "node"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("SCRATCH", str(tmp_path / "node"))
    stores = {name: [tmp_path / name / "000.h5"] for name in ("regions", "motion")}
    for name, [path] in stores.items():
        path.write_text(name)
    return stores


def test_copies_serve_all_of_a_jobs_processes_and_go_even_if_it_fails(files, tmp_path):
    with pytest.raises(KeyboardInterrupt), on_node_disk(files, "$SCRATCH") as copies:
        for name, [copy] in copies.items():
            assert copy.is_relative_to(tmp_path / "node") and copy.read_text() == name
        with on_node_disk(files, "$SCRATCH") as a_workers:
            assert a_workers == copies
        assert all(copy.exists() for [copy] in copies.values())
        raise KeyboardInterrupt
    assert not list((tmp_path / "node").iterdir())
    with on_node_disk(files, None) as same:
        assert same == files


def test_a_missing_or_small_disk_is_named(files, monkeypatch):
    with pytest.raises(VidgraphError, match=r"no folder \$UNSET"), on_node_disk(files, "$UNSET"):
        pass
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=12))
    with pytest.raises(VidgraphError, match="Name a larger disk"), on_node_disk(files, "$SCRATCH"):
        pass
