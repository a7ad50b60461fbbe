"""Projects that the released commit ran, from this clone's history, go on with no work lost."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.workflow.own_videos import MODEL
from tests.workflow.projects import (
    CLONE,
    COMMAND,
    ENVIRONMENT,
    configure,
    planned,
    scores,
    vidgraph,
    work,
    work_in,
)
from vidgraph.models.card import ModelCard

pytestmark = pytest.mark.workflow
RELEASE = "6c78d27"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The variables under which the released code runs."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", CLONE, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in this clone's history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder / "src")}


def said(folder):
    files = sorted(folder.glob("results/*/predictions/*/*/*.json"))
    return {file: json.loads(file.read_text()) for file in files}


def kill_training(folder, released):
    run = subprocess.Popen(
        [*COMMAND, "run", "train"],
        cwd=folder,
        env=ENVIRONMENT | released,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert any("epoch 3/" in line for line in run.stderr)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()


def test_a_finished_project_that_dropped_its_frames_is_taken_over(released, tmp_path):
    page = (Path(released["PYTHONPATH"]).parent / "docs/extending.md").read_text()
    (tmp_path / "mine.py").write_text(page.partition("```python\n")[2].partition("```")[0])
    configure(tmp_path, variants={"mine": {"extends": "baseline", "family": "mine.py:MeanLSTM"}})
    vidgraph(configure(tmp_path, keep_frames=False, shards=2), "run", "scores", env=released)
    before = said(tmp_path), scores(tmp_path)
    assert "earlier release" in vidgraph(tmp_path, "run", "--dry-run").stderr
    # Neither a first look with other settings, nor an early clean, loses anything.
    vidgraph(tmp_path, "run", "--dag", "--config", "detector_training.steps=41")
    assert work(tmp_path, "features") == {}
    assert "spared" in vidgraph(tmp_path, "clean", "released").stdout

    assert work(tmp_path, "scores") == {}

    assert (said(tmp_path), scores(tmp_path)) == before and len(before[0]) == 6
    assert planned(tmp_path, "scores") == {}
    vidgraph(tmp_path, "clean", "released", "unused")
    assert not (tmp_path / "results/shapes/kept/released").exists()
    assert work(configure(tmp_path, shards=1), "train") == {}


def test_own_videos_and_a_killed_training_are_taken_over(released, own, tmp_path):
    long = {"extends": "baseline", "train": {"epochs": 150}}
    configure(own, variants={"long": long})
    vidgraph(own, "run", MODEL, env=released)
    kill_training(own, released)
    weights = (own / MODEL / "model.safetensors").read_bytes()
    bare = shutil.copytree(own, tmp_path / "bare", ignore=shutil.ignore_patterns(".*"))

    vidgraph(own, "run", "--list-rules", "--config", "variants.long.train.epochs=9")
    log = vidgraph(own, "run", "train").stderr
    assert work_in(log) == {"fit": 1} and re.search(r"fit/own/long/seed0\] resumed at step", log)
    assert (own / MODEL / "model.safetensors").read_bytes() == weights

    # A copy without hidden files or hard links, whose settings change at the upgrade and back.
    assert work(configure(bare, dlsg={"train": {"epochs": 2}}, shards=2), MODEL) == {"fit": 1}
    assert work(configure(bare, dlsg={"train": {"epochs": 6}}), MODEL) == {}
    assert (bare / MODEL / "model.safetensors").read_bytes() == weights
    added = {"train": {"min_steps": 300}, "text": {"word_prior": True}}  # As the presets now ask.
    log = vidgraph(configure(bare, dlsg=added), "run", MODEL).stderr
    assert work_in(log) == {} and re.search("kept from 0.1.* make 300, and had no `text.word", log)


def test_a_rate_that_the_preset_has_changed_since_repeats_no_training(released, own):
    config = yaml.safe_load((own / "config.yaml").read_text()) | {"preset": "laptop"}
    del config["hast"]["train"]["learning_rate"]
    (own / "config.yaml").write_text(yaml.safe_dump(config))
    long = {"extends": "temporal-attention", "train": {"epochs": 60}}
    configure(own, seeds=1, run=["temporal-attention"], variants={"long": long})
    model = "results/own/models/temporal-attention/seed0"
    vidgraph(own, "run", model, env=released)
    kill_training(own, released)
    before = ModelCard.load(own / model).recipe.train.learning_rate

    log = vidgraph(own, "run", "train").stderr

    assert work_in(log) == {"fit": 1} and re.search(r"fit/own/long/seed0\] resumed at step", log)
    assert "rate of temporal-attention, long stays 0.002. The preset now has 0.0007" in log
    vidgraph(own, "clean", "released")
    assert planned(own, "train") == {}
    assert work(configure(own, hast={"train": {"learning_rate": 7e-4}}), model) == {"fit": 1}
    assert (before, ModelCard.load(own / model).recipe.train.learning_rate) == (0.002, 7e-4)
