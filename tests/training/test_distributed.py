import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.training.stepping import MODELS, STEPS, train

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gloo")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src"), "GLOO_SOCKET_IFNAME": loopback}
    command = [sys.executable, "-m", "tests.training.stepping", str(folder)]
    processes = [subprocess.Popen([*command, rank], cwd=ROOT, env=environment) for rank in "01"]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_two_processes_make_the_updates_of_one_on_the_whole_batch(two_processes, name):
    """Captions of unequal length, in unequal numbers of parts, and once with an idle process."""
    expected = train(name, [[[0, 1, 2, 3, 4]]] * STEPS)
    first, second = (load_file(two_processes / f"{name}-{rank}") for rank in (0, 1))
    torch.testing.assert_close(first, expected)
    assert all(torch.equal(value, first[key]) for key, value in second.items())
