import os
import subprocess
import sys

import pytest

from vidgraph.bundle import PACKAGE
from vidgraph.io.locks import Busy, hold


def test_a_lock_and_the_flock_of_an_earlier_release_exclude_each_other(tmp_path):
    fcntl, path = pytest.importorskip("fcntl"), tmp_path / "lock"
    with hold(path, wait=False), path.open() as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
    with path.open() as other:
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
        with pytest.raises(Busy):
            hold(path, wait=False)


def test_the_commands_and_the_api_import_no_module_that_windows_lacks():
    script = """
import runpy, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "grp"]))
import vidgraph.captioning.api, vidgraph.captioning.backends.chat
runpy.run_module("vidgraph", run_name="__main__")
"""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    said = subprocess.check_output([sys.executable, "-c", script, "--version"], env=environment)
    assert said.startswith(b"vidgraph ")
