import csv
import io
import json
import shutil

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.workflow.projects import configure, manuals_class, scores, vidgraph
from vidgraph.corpus.types import Corpus
from vidgraph.predictions import load_predictions

pytestmark = pytest.mark.workflow


def test_a_run_makes_every_table_and_figure_and_the_page(finished):
    results = finished / "results"
    tables = ["dlsg-table1", "dlsg-table2", "hast-table1", "hast-table2", "hast-table3"]
    for name in [*tables, "inputs"]:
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
    inputs = pd.read_csv(results / "tables/inputs.csv").set_index("name")
    assert inputs["shapes loss regions p"].dropna().index.tolist() == ["d-lsg", "rg-hast"]
    assert inputs["shapes word cosine"].dropna().index.tolist() == ["d-lsg"]
    assert inputs["shapes loss edges shuffled p"].dropna().index.tolist() == ["rg-hast"]
    assert 'id="inputs"' in (results / "report.html").read_text()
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


def test_a_run_ends_with_its_verdict_and_curves(project):
    done = vidgraph(project, "run")
    assert "Nothing to be done" in done.stderr
    best = (project / "results/tables/ranking.csv").read_text().splitlines()[1].split(",")[1]
    assert "too few" in done.stdout and "Report: results/report.html" in done.stdout
    if "no winner" in (project / "results/tables/ranking.md").read_text():  # Both may score 0.
        assert "no model is recommended" in done.stdout and "Next:" not in done.stdout
    else:
        assert f"on validation is {best}" in done.stdout
        assert done.stdout.endswith(f"--model results/shapes/models/{best}/seed0\n")
    assert "vidgraph run" in (project / "results/report.html").read_text()
    assert not vidgraph(project, "run", "tables").stdout
    elsewhere = vidgraph(project.parent, "run", "--directory", project.name).stdout
    assert elsewhere == f"{done.stdout}These paths start from {project}\n"

    curves = EventAccumulator(str(project / "results/tensorboard/shapes/d-lsg/seed0")).Reload()
    history = json.loads((project / "results/shapes/models/d-lsg/seed0/history.json").read_text())
    validated = [epoch["cider"] for epoch in history["epochs"] if epoch["cider"] is not None]
    assert [point.value for point in curves.Scalars("validation/CIDEr")] == pytest.approx(validated)


def test_one_training_spans_two_processes_through_torchrun(project, tmp_path):
    (node := tmp_path / "node").mkdir()
    model = "results/shapes/models/d-lsg/seed1"
    vidgraph(
        configure(project, training_processes=2, cluster={"node_disk": str(node)}), "run", model
    )
    assert (
        f"features to {node}" in (project / "results/logs/fit/shapes/d-lsg/seed1.log").read_text()
    )
    assert not list(node.iterdir())
    history = json.loads((project / model / "history.json").read_text())
    losses = [epoch["losses"] for epoch in history["epochs"]]
    assert losses[-1]["words"] < losses[0]["words"]
    assert "critic_penalty" in losses[0]
