import os

import pytest

from vidgraph.errors import VidgraphError
from vidgraph.system import environment, gpus


@pytest.fixture(autouse=True)
def two_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "LOCKS", tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setattr(gpus, "_installed", lambda: ("GPU-a", "GPU-b"))


def claim():
    os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"
    return gpus.claim_gpus(1), os.environ["CUDA_VISIBLE_DEVICES"]


def test_jobs_get_different_gpus_and_a_finished_job_frees_its_own():
    (first, one), (_second, other) = claim(), claim()
    assert (one, other) == ("0", "1")
    first[0].close()
    assert claim()[1] == "0"


def test_a_gpu_is_held_whether_it_is_named_by_its_number_or_its_uuid():
    _held, _ = claim()
    del os.environ["CUDA_VISIBLE_DEVICES"]
    assert gpus.claim_gpus(1) and os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-b"


def test_asking_for_more_gpus_than_there_are_is_an_error():
    with pytest.raises(VidgraphError, match="needs 3 GPUs, but this machine shows 2"):
        gpus.claim_gpus(3)


def test_auto_takes_the_cuda_environment_only_with_a_visible_gpu(monkeypatch):
    assert environment.environment_file("auto").name == "cuda.yaml"
    assert environment.environment_file("cpu").name == "cpu.yaml"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert environment.environment_file("auto").name == "cpu.yaml"
