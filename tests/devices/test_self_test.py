import sys

import numpy as np
import pytest
import torch

from tests.workflow.projects import CLONE, call
from vidgraph.cli import doctor
from vidgraph.selftest import run
from vidgraph.selftest.checks import CHECKS, CPU
from vidgraph.training import supervised

LACKING = ("detectron2", "snakemake", "pytorchvideo", "decord", "av", "spacy")


@pytest.mark.slow
def test_it_runs_with_torch_alone_and_names_what_it_lacks():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({LACKING}))
from vidgraph.selftest import run
run.FULL_SIZE.clear()
import benchmarks.dlsg, benchmarks.hast, benchmarks.loader
from vidgraph.cli.main import main
sys.exit(main(["doctor", "--device", "cpu"]))"""
    *lines, total = call(CLONE, sys.executable, "-c", script).stdout.splitlines()
    skipped = {line[8:41].strip(): line[41:] for line in lines if line.startswith("skipped")}
    assert skipped["extract regions detectron2"].startswith("needs detectron2")
    assert skipped["extract motion pytorchvideo"].startswith("needs pytorchvideo")
    assert all(name.startswith("extract") for name in skipped)
    assert total == f"{len(CHECKS) - len(skipped)} ok, {len(skipped)} skipped, 0 problem"


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CHECKS if name.startswith("train")])
def test_half_precision_alone_stays_within_the_tolerance(name, tmp_path, monkeypatch):
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    check = CHECKS[name](tmp_path)
    full = check(CPU)
    monkeypatch.setattr(supervised, "half_precision", lambda *_: torch.bfloat16)
    error = run.distance(full, check(CPU))
    assert error is None if "self-critical" in name else 0 < error < run.TOLERANCE / 2


def test_a_wrong_result_or_an_error_is_a_problem_and_stops_no_other_check(monkeypatch, capsys):
    def giving(*answers):
        results = iter(answers)
        return lambda folder: lambda device: {"values": np.array(next(results))}

    checks = {
        "near": giving([3.0, 4.0], [3.0, 4.1]),
        "far": giving([3.0, 4.0], [3.0, 0.0]),
        "not a number": giving([3.0], [np.nan]),
        "raises": lambda folder: 1 / 0,
        "same": giving(["a dog"], ["a dog"]),
    }
    monkeypatch.setattr(run, "CHECKS", checks)
    monkeypatch.setattr(run, "FULL_SIZE", {})
    assert doctor._self_test("cpu") == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["ok", *["problem"] * 3, "ok"]
    assert lines[0].endswith("by 2.0%") and lines[1].endswith("by 80.0%")
