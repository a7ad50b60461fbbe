import subprocess

import pytest

from tests.workflow import own_videos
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


@pytest.fixture
def own(tmp_path):
    """A project of a user's videos, with nothing run yet."""
    return own_videos.write_project(tmp_path / "my project")


@pytest.fixture(scope="session")
def _own_trained(tmp_path_factory):
    folder = own_videos.write_project(tmp_path_factory.mktemp("own") / "project")
    vidgraph(configure(folder, on_bad_video="skip"), "run", "train")
    return folder


@pytest.fixture
def trained(_own_trained, tmp_path):
    """That project after `vidgraph run train`."""
    subprocess.run(["cp", "-a", _own_trained, tmp_path / "trained"], check=True)
    return tmp_path / "trained"
