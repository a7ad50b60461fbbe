import json
import sys
from importlib import import_module
from types import SimpleNamespace

import torch

from benchmarks import measure
from benchmarks.__main__ import MODULES, all_cases, run
from benchmarks.measure import Result
from vidgraph.errors import VidgraphError


def gives(ours):
    return lambda device: Result("clips/s", ours, 2.0, ours / 2)


def ratios(path):
    return {row["case"]: row["ratio"] for row in json.loads(path.read_text())}


def test_a_race_takes_turns_and_gives_medians_without_the_first_round(monkeypatch):
    clock, turns = [0.0], []
    monkeypatch.setattr(measure, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def side(name, seconds):
        def work():
            turns.append(name)
            clock[0] += seconds.pop(0)
            return 12

        return work

    sides = side("ours", [99, 1, 6, 2]), side("theirs", [99, 4, 3, 12])
    result = measure.race("clips/s", *sides, torch.device("cpu"))
    assert (result.ours, result.baseline, result.ratio) == (6, 3, 2)
    assert turns == ["ours", "theirs"] * 4


def test_measuring_one_case_again_keeps_the_other_rows(tmp_path):
    out = tmp_path / "results/benchmarks.json"
    assert run({"a": gives(4), "b": gives(6)}, ["a", "b"], out)
    assert run({"a": gives(8), "b": gives(0)}, ["a"], out)
    assert ratios(out) == {"a": 4, "b": 3}
    assert json.loads(out.read_text())[0].keys() >= {"case", "unit", "ours", "baseline", "ratio"}


def test_a_case_that_cannot_run_loses_its_old_row_and_stops_no_other(tmp_path, capsys):
    def offline(device):
        raise VidgraphError("no weights")

    out = tmp_path / "benchmarks.json"
    run({"a": gives(4)}, ["a"], out)
    assert not run({"a": offline, "b": gives(6)}, ["a", "b"], out)
    assert ratios(out) == {"b": 3}
    assert "a did not run: no weights" in capsys.readouterr().err


def test_every_case_is_listed_under_its_module():
    assert {name: tuple(import_module(f"benchmarks.{name}").CASES) for name in MODULES} == MODULES


def test_a_missing_library_costs_only_its_cases(tmp_path, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "benchmarks.vlm", raising=False)
    monkeypatch.setitem(sys.modules, "av", None)
    run(all_cases() | {"b": gives(6)}, ["vlm-train", "b"], out := tmp_path / "benchmarks.json")
    assert ratios(out) == {"b": 3}
    assert "vlm-train did not run: it needs av." in capsys.readouterr().err
