import csv
import io
import json
import shutil

import pytest

from tests.workflow.projects import configure, manuals_class, scores, vidgraph
from vidgraph.corpus.types import Corpus
from vidgraph.models.predictions import load_predictions

pytestmark = pytest.mark.workflow


def test_a_run_makes_every_table_and_figure_and_the_page(finished):
    results = finished / "results"
    tables = ["dlsg-table1", "dlsg-table2", "hast-table1", "hast-table2", "hast-table3"]
    for name in tables:
        assert all(
            (results / "tables" / f"{name}.{k}").stat().st_size for k in ("md", "csv", "tex")
        )
    assert len(list((results / "figures").glob("*.png"))) == 3
    assert "rg-hast" in (results / "report.html").read_text()
    rows = list(csv.DictReader(io.StringIO(scores(finished))))
    assert list(rows[0]) == ["dataset", "variant", "seed", "split", "protocol", "metric", "value"]
    variants = {"d-lsg", "rg-hast", "constant-caption", "shuffled-video"}
    assert {(row["variant"], row["split"]) for row in rows} == {
        (variant, split) for variant in variants for split in ("val", "test")
    }
    assert "val CIDEr" in (results / "logs/fit/shapes/d-lsg/seed0.log").read_text()
    assert not list((results / "shapes/checkpoints").rglob("*.safetensors"))


@pytest.mark.parametrize("variant", ["d-lsg", "rg-hast"])
def test_a_copied_model_folder_repeats_the_workflows_predictions(finished, tmp_path, variant):
    root = finished / "results/shapes"
    shutil.copytree(root / "models" / variant / "seed0", tmp_path / "model")
    corpus = Corpus.load(root / "usable.json")
    clips = corpus.split("test")
    videos = [finished / corpus.files[clip.video] for clip in clips]

    done = vidgraph(tmp_path, "caption", *videos, "--model", "model", "--format", "json")

    expected = load_predictions(root / "predictions" / variant / "seed0/test.json")
    for clip, said in zip(clips, json.loads(done.stdout), strict=True):
        assert said["caption"] == expected[clip.id].caption
        assert bool(said["objects"]) == bool(expected[clip.id].objects)


def test_the_manuals_model_class_trains_and_needs_trust_elsewhere(project):
    (project / "mean_lstm.py").write_text(manuals_class())
    own = {"mean-lstm": {"extends": "baseline", "family": "mean_lstm.py:MeanLSTM"}}
    vidgraph(configure(project, variants=own), "run", "results/shapes/models/mean-lstm/seed0")
    (project / "mean_lstm.py").unlink()
    (project / "config.yaml").unlink()

    video = next((project / "results/shapes/generated/videos").glob("test*"))
    command = ["caption", video, "--model", "results/shapes/models/mean-lstm/seed0"]
    assert "--trust-code" in vidgraph(project, *command, fails=True).stderr
    said = json.loads(vidgraph(project, *command, "--trust-code", "--format", "json").stdout)
    assert said[0]["caption"]


def test_one_training_spans_two_processes_through_torchrun(project):
    model = "results/shapes/models/d-lsg/seed1"
    vidgraph(configure(project, training_processes=2), "run", model)
    history = json.loads((project / model / "history.json").read_text())
    losses = [epoch["losses"] for epoch in history["epochs"]]
    assert losses[-1]["words"] < losses[0]["words"]
    assert "critic_penalty" in losses[0]
