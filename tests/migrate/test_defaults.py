"""Finished results keep a changed default until the user asks for the new one."""

import shutil
from pathlib import Path

import pytest

from tests.migrate.in_place import RESULTS, migrated
from tests.migrate.unpacking import unpack
from tests.workflow.projects import configure
from vidgraph.migrate.origin import Origin


@pytest.fixture(autouse=True)
def _in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({}, 0.002),
        ({"hast": {"train": {"learning_rate": 0.0007}}}, 0.0007),
        ({"preset": "demo", "data": {"kind": "table"}, "datasets": ["own"]}, 0.004),
    ],
)
def test_the_old_learning_rate_overrides_only_its_own_preset(settings, rate, tmp_path):
    unpack("own-0.1", tmp_path)
    migrated()
    assert migrated(**settings).models.recipe("knn-hast").train.learning_rate == rate


def test_only_a_paper_that_was_trained_keeps_old_defaults(tmp_path):
    unpack("own-0.1", tmp_path)
    for folder in RESULTS.glob("own/*/baseline"):
        shutil.rmtree(folder)
    recipe = migrated(dry=True).models.recipe
    assert (recipe("lsg").train.min_steps, recipe("knn-hast").train.min_steps) == (300, 0)


@pytest.mark.parametrize("trained", ["lsg", "knn-hast"])
def test_finished_dlsg_models_keep_their_equations_until_the_user_asks(trained, tmp_path, capsys):
    def equations():
        model = migrated("shapes").models.recipe("d-lsg").model
        return model.normalise_regions, model.scale_aggregation, model.standardise_features

    configure(tmp_path)
    (RESULTS / "shapes/trained" / trained).mkdir(parents=True)
    Origin(layout=3, oldest=3, found=3).save(RESULTS / "shapes")
    kept = trained == "lsg"

    for first in (True, False):
        assert equations() == (not kept, kept, not kept)
        assert ("delete results/shapes/overrides.yaml" in capsys.readouterr().err) == (kept & first)
    (RESULTS / "shapes/overrides.yaml").unlink(missing_ok=True)
    assert equations() == (True, False, True)


def test_models_with_the_new_equations_and_raw_features_keep_those(tmp_path):
    configure(tmp_path)
    (RESULTS / "shapes/trained/lsg").mkdir(parents=True)
    Origin(layout=4, oldest=4, found=4).save(RESULTS / "shapes")
    model = migrated("shapes").models.recipe("lsg").model
    assert model.normalise_regions and not model.standardise_features


@pytest.mark.parametrize(
    ("model", "given", "kept", "later"),
    [
        ("Qwen/Qwen3-VL-4B", {}, 2, 4),
        ("Qwen/Qwen3-VL-4B", {"frames": 8}, 8, 8),
        ("a/SmolVLM2", {}, 2, 2),
    ],
)
def test_qwen_keeps_its_two_frames_until_the_user_asks(model, given, kept, later, tmp_path, capsys):
    unpack("own-0.2", tmp_path)
    settings = {"preset": "finetune", "datasets": ["own"], "tokens": {"model": model}}

    def frames():
        return migrated(**settings, sampling=given).config.sampling.frames

    assert frames() == frames() == kept
    assert capsys.readouterr().err.count("sampling.frames=2") == (kept != later)
    Path("results/own/overrides.yaml").unlink()
    assert frames() == later


def keeps_raw_regions(name="own", variant="lsg", **settings):
    return not migrated(name, **settings).models.recipe(variant).model.normalise_regions


@pytest.mark.parametrize("tree", ["shapes-0.1", "shapes-0.2"])
def test_a_variant_that_is_renamed_at_the_upgrade_keeps_its_defaults(tree, tmp_path):
    config = unpack(tree, tmp_path) / "config.yaml"
    config.write_text(config.read_text().replace("mine:", "yours:"))
    assert keeps_raw_regions("shapes", "yours")


@pytest.mark.parametrize("upgraded", [False, True])
def test_dlsg_under_another_papers_recipe_has_the_projects_equations(upgraded, tmp_path):
    if upgraded:
        unpack("own-0.2", tmp_path)
    else:
        configure(tmp_path)
    variants = {"mixed": {"extends": "hast", "family": "dlsg"}}
    name = "own" if upgraded else "shapes"
    assert keeps_raw_regions(name, "mixed", variants=variants) == upgraded


def test_trainings_whose_outputs_were_deleted_keep_their_defaults(tmp_path):
    root = unpack("own-0.2", tmp_path) / "results/own"
    for name in ("trained", "checkpoints", "models"):
        shutil.rmtree(root / name)
    assert keeps_raw_regions()


@pytest.mark.parametrize("deleted", [False, True])
def test_a_run_with_another_preset_neither_undoes_nor_repeats_the_choice(deleted, tmp_path, capsys):
    unpack("own-0.2", tmp_path)
    assert keeps_raw_regions()
    if deleted:
        Path("results/own/overrides.yaml").unlink()
    other = {"preset": "finetune", "datasets": ["own"]}
    assert [keeps_raw_regions(**other), keeps_raw_regions()] == [not deleted] * 2
    assert capsys.readouterr().err.count("overrides.yaml") == 1


def test_a_paper_that_began_after_one_upgrade_gets_no_older_default_from_the_next(tmp_path):
    Path("config.yaml").write_text("{preset: laptop, data: {kind: shapes}, datasets: [shapes]}")
    for variant in ("lsg", "knn-hast"):
        (RESULTS / "shapes/trained" / variant).mkdir(parents=True)
    Origin(layout=3, oldest=1, found=1, begun=["lsg"]).save(RESULTS / "shapes")
    for _ in range(2):
        recipe = migrated("shapes").models.recipe
        assert (recipe("lsg").train.min_steps, recipe("knn-hast").train.min_steps) == (0, 300)
