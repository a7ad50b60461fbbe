import subprocess

import pytest

from tests.workflow.projects import configure, vidgraph


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """An unbroken tiny run of both papers. Tests must not change it."""
    folder = configure(tmp_path_factory.mktemp("run") / "a project's folder")
    vidgraph(folder, "run")
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """That run, moved to another folder."""
    subprocess.run(["cp", "-a", finished, tmp_path / "moved"], check=True)
    return tmp_path / "moved"
