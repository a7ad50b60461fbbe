import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.workflow.projects import CLONE, call
from vidgraph.cache import store_writer
from vidgraph.cli.main import main
from vidgraph.selftest import checks, run, speed
from vidgraph.selftest.checks import CHECKS, CPU
from vidgraph.selftest.data import Shape, random_data
from vidgraph.training import supervised

LACKING = (
    *("detectron2", "snakemake", "pytorchvideo", "decord", "av", "spacy", "simplemma"),
    *("pycocoevalcap", "openpyxl", "pyarrow", "rattler"),
)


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
    assert all(name.startswith(("extract", "train self-critical")) for name in skipped)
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

    made_up = {
        "near": giving([3.0, 4.0], [3.0, 4.1]),
        "far": giving([3.0, 4.0], [3.0, 0.0]),
        "not a number": giving([3.0], [np.nan]),
        "raises": lambda folder: 1 / 0,
        "train same": giving(["a dog"], ["a dog"]),
    }
    monkeypatch.setattr(run, "CHECKS", made_up)
    monkeypatch.setattr(run, "FULL_SIZE", {})
    assert main(["doctor", "--device", "cpu"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["ok", *["problem"] * 3, "ok"]
    assert lines[0].endswith("by 2.0%") and lines[1].endswith("by 80.0%")


def test_it_does_not_pass_without_training_anything(monkeypatch, capsys):
    monkeypatch.setattr(run, "CHECKS", {"train lsg": lambda folder: __import__("no_such_library")})
    monkeypatch.setattr(run, "FULL_SIZE", {})
    assert main(["doctor", "--device", "cpu"]) == 1
    assert "No model was trained" in capsys.readouterr().err


@pytest.mark.parametrize("family", [name for name in checks.TRAINED if name != "vlm"])
def test_decoding_other_features_would_be_a_problem(family, tmp_path, monkeypatch):
    decode = CHECKS[f"decode {family}"]
    expected = decode(tmp_path)(CPU)
    other = replace(Shape(), rows=(5, 3, 3))  # Which shifts every later draw.
    monkeypatch.setattr(checks, "Shape", lambda: other)
    assert run.distance(expected, decode(tmp_path / "other")(CPU)) > run.TOLERANCE


def test_random_stores_that_are_saved_in_parts_keep_their_own_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(store_writer, "SAVE_EVERY_BYTES", 0)
    stores = random_data(Shape(), tmp_path).stores
    widths = [stores[name]["clip7"]["features"].shape[-1] for name in ("appearance", "motion")]
    assert widths == [6, 4]


def test_the_speed_check_trains_and_names_its_rate(tmp_path, monkeypatch):
    _, values = speed.FULL_SIZE["knn-hast"]
    tiny = {"model": dict.fromkeys(checks._WIDTHS, 16)}
    monkeypatch.setitem(speed.FULL_SIZE, "knn-hast", (Shape(), values | tiny))
    assert "captions/s in batches of 4" in speed.training_speed("knn-hast", CPU, tmp_path)
