"""Sweeps, and other systems' predictions."""

import json

import pytest

from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.importance.record import Importance
from vidgraph.metrics.outside import outside_predictions
from vidgraph.project.load import load_project
from vidgraph.project.overrides import record_overrides, with_recorded_overrides
from vidgraph.workflow.stages.importance import input_importance


def dataset_of(tmp_path, text):
    (tmp_path / "config.yaml").write_text(f"preset: laptop\nrun: [d-lsg]\n{text}")
    [dataset] = load_project([tmp_path / "config.yaml"]).datasets.values()
    return dataset


def test_a_sweep_makes_each_combination_and_reports_only_those_named(tmp_path):
    sweep = "sweep:\n  lsg: {train.learning_rate: [1e-3, 2e-3], model: {dropout: [0.1, 0.5]}}\n"
    dataset = dataset_of(tmp_path, f"{sweep}also_run: [lsg+learning_rate-2e-3+dropout-0.1]")
    recipes = [dataset.variants[name].recipe for name in dataset.swept]
    assert [(r.train.learning_rate, r.model.dropout) for r in recipes] == [
        *((7e-4, 0.3), (1e-3, 0.1), (1e-3, 0.5), (2e-3, 0.1), (2e-3, 0.5))
    ]
    assert {recipe.model.hidden_width for recipe in recipes} == {128}
    assert dataset.chosen == ("d-lsg", "lsg+learning_rate-2e-3+dropout-0.1")


def test_epochs_that_are_asked_for_are_not_stretched(tmp_path):
    text = "hast.train.epochs: 1\nvariants: {own: {train: {epochs: 2}}}\n"
    variants = dataset_of(tmp_path, text + "sweep: {lsg: {train.epochs: [3]}}").variants
    names = ("lsg", "knn-hast", "own", "lsg+epochs-3")
    assert [variants[name].recipe.train.min_steps for name in names] == [300, 0, 0, 0]


OVERRIDES = "results/own-videos/overrides.yaml"


def recorded(tmp_path, config=""):
    return with_recorded_overrides(dataset_of(tmp_path, config), tmp_path / "results")


def test_recorded_overrides_lie_between_the_preset_and_the_users_settings(tmp_path):
    record_overrides(tmp_path / OVERRIDES, "laptop", {"hast.train.learning_rate": 0.002})
    record_overrides(tmp_path / OVERRIDES, "laptop", {"hast.train.batch_size": 5})
    config = "hast.train.batch_size: 9\nsweep: {knn-hast: {train.learning_rate: [7e-4]}}"
    variants = recorded(tmp_path, config).variants
    trains = [variants[n].recipe.train for n in ("zhou-gvd", "knn-hast+learning_rate-7e-4", "lsg")]
    assert [(t.learning_rate, t.batch_size) for t in trains] == [(0.002, 9), (7e-4, 9), (7e-4, 64)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.002", "high", "overrides.yaml, line 7.*learning_rate"),
        ("hast.", "hsat.", "overrides.yaml, line 7.*closest: hast"),
        ("version: 1", "version: 2", "overrides.yaml has overrides format 2"),
        ("version: 1", "version: x", "overrides.yaml is not a vidgraph overrides file"),
        ("version: 1", "", "overrides.yaml is not a vidgraph overrides file"),
    ],
)
def test_a_fault_in_recorded_overrides_is_placed(tmp_path, old, new, words):
    record_overrides(path := tmp_path / OVERRIDES, "laptop", {"hast.train.learning_rate": 0.002})
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(VidgraphError, match=words):
        recorded(tmp_path)


def test_any_value_gives_a_name_of_its_own_that_suits_a_folder(tmp_path):
    prompts = json.dumps(["a/b?", "a b?", "x" * 200, "x" * 201])
    _, *names = dataset_of(tmp_path, f"sweep: {{vlm-zero-shot: {{model.prompt: {prompts}}}}}").swept
    assert len(names) == 4 and all(len(name) <= 80 and "/" not in name for name in names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep: {lgs: {train.epochs: [1]}}", "line 3.*no variant 'lgs'"),
        ("sweep: {lsg: {train.epoch: [1]}}", "line 3.*closest: epochs"),
        ("sweep: {lsg: {train.epochs: [1, many]}}", "line 3.*'many' is not a whole number"),
        ("sweep: {lsg: [1, 2]}", "line 3.*expected settings and their values"),
        ("sweep: {lsg: {train.epochs: []}}", "line 3.*expected settings and their values"),
        ("variants: {x: {predictions: a.json, extends: lsg}}", "line 3.*Choose from: predictions"),
        ("variants: {lsg: {predictions: a.json}}", "line 3.*reserved"),
        ("variants: {x: {predictions: }}", "line 3.*found nothing"),
        ("variants: {x: {served_model: big}}", "line 3.*it needs an address"),
        ("variants: {x: {server: 'localhost:80'}}", "line 3.*not a server's address"),
        ("variants: {x: {server: 'http://a/v1', model: big}}", "line 3.*closest: served_model"),
        ("variants: {x: {server: 'http://a/v1', frames: 0}}", "line 3.*frames"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(VidgraphError, match=message):
        dataset_of(tmp_path, text)


@pytest.mark.parametrize(("names", "lacking"), [("abc", "test"), ("acd", "val"), ("ab", "test")])
def test_another_system_may_not_leave_out_some_clips(tmp_path, names, lacking):
    splits = zip("abcd", ["val", "val", "test", "test"], strict=True)
    corpus = Corpus(tuple(Clip(n, n, split, (Caption("x"),)) for n, split in splits), "")
    (tmp_path / "p.json").write_text(json.dumps(dict.fromkeys(names, "a dog")))
    with pytest.raises(VidgraphError, match=f"p.json lacks . of the 2 {lacking} clips"):
        outside_predictions([tmp_path / "p.json"], corpus)


def test_a_run_of_other_systems_alone_has_no_input_to_corrupt(tmp_path):
    clips = tuple(Clip(n, n, "val", (Caption("x"),)) for n in "ab")
    Corpus(clips, "").save(tmp_path / "usable.json")
    input_importance(None, tmp_path / "usable.json", {}, 20, tmp_path, tmp_path / "inputs.json")
    assert Importance.load(tmp_path / "inputs.json") == Importance({})
