"""The commands of the README and the tutorials, read from those pages."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

from tests.tiny_models import save_siglip, save_tiny
from tests.video.numbered import encode
from tests.workflow.manual import Terminal, steps
from tests.workflow.projects import configure, job_counts, planned, scores, vidgraph, work, work_in
from vidgraph.captioning.check import JUDGE
from vidgraph.corpus.types import Corpus
from vidgraph.metrics.scores import RunScores
from vidgraph.predictions import load_predictions
from vidgraph.settings.extractors import TokenSettings

pytestmark = pytest.mark.workflow
MODEL = "results/own-videos/models/vlm/seed0"


def with_tiny_models(folder, home):
    terminal = Terminal(folder, home)
    save_tiny("smolvlm", terminal.cached(TokenSettings().model))
    return terminal


def test_the_readme_leads_to_captions_a_search_an_export_and_a_report(project, tmp_path):
    terminal = with_tiny_models(project, tmp_path)
    save_siglip(terminal.cached(JUDGE))
    (project / "videos").mkdir()
    shutil.copy(encode(project / "clip.mp4"), project / "videos")

    for _, command in steps("README.md"):
        terminal.run(command)

    assert terminal.last("vidgraph caption clip.mp4").stdout.startswith("clip.mp4 [")
    assert "clip.mp4" in (project / "captions/review.html").read_text()
    assert "videos/clip.mp4" in terminal.last("vidgraph search").stdout
    [row] = map(json.loads, (project / "clips/metadata.jsonl").read_text().splitlines())
    assert row["caption"] and (project / "clips" / row["file_name"]).stat().st_size
    assert "Report: results/report.html" in terminal.last("./run").stdout


def add_another_system_and_a_sweep(project):
    clips = Corpus.load(project / "results/shapes/usable.json").split("test")
    (project / "theirs, new.json").write_text(json.dumps({c.id: c.captions[0].text for c in clips}))
    configure(project, variants={"theirs": {"predictions": "theirs, new.json"}})
    configure(project, sweep={"d-lsg": {"decode.beam_size": [1, 2]}}, scores={"resamples": 1000})


@pytest.fixture(scope="module")
def first_run(finished, tmp_path_factory):
    """The tutorial, followed to its end. Its last run also scores another system and a sweep."""
    home = tmp_path_factory.mktemp("first-run")
    subprocess.run(["cp", "-a", finished, home / "clone"], check=True)
    terminal = Terminal(home / "clone", home)
    for language, text in steps("docs/tutorials/first-run.md"):
        if language == "yaml":
            add_another_system_and_a_sweep(configure(terminal.folder, **yaml.safe_load(text)))
        else:
            terminal.run(text)
    return terminal


def test_the_first_run_draws_boxes_and_then_trains_only_the_new_variant(first_run):
    results, plan, done = first_run.folder / "results", *map(first_run.last, ("./run -n", "./run"))
    assert (results / "drawn/test0001.000.png").exists()
    assert job_counts(plan.stdout + plan.stderr)["fit"] == 1
    assert work_in(done.stderr) == {"fit": 1} and "jobs done" in done.stderr
    assert re.findall(r"permutation importance of (\S+),", done.stderr) == ["wide-lsg"]
    assert not re.search(r"Select jobs|Execute|Finished job|\d+ steps \(", done.stderr)
    assert "| wide-lsg " in (results / "tables/dlsg-table2.md").read_text()


def test_another_system_gets_a_row_and_a_sweep_stays_on_validation(first_run):
    project = first_run.folder
    ranking = pd.read_csv(project / "results/tables/ranking.csv").set_index("name")
    assert ranking.index[3] == "theirs" and ranking["test ROUGE-L"]["theirs"] == 100
    table = (project / "results/tables/sweep.md").read_text()
    assert "d-lsg+beam_size-2" in table.replace("\\", "") and "validation split" in table
    swept = RunScores.load(project / "results/shapes/sweep-scores.json")
    assert {score.split for score in swept.scores} == {"val"} and "beam" not in scores(project)

    leader = f"results/shapes/predictions/{ranking.index[0]}/seed0/test.json"
    files = ["theirs, new.json", "results/shapes/usable.json", "--against", leader]
    alone = json.loads(vidgraph(project, "score", *files, "--json").stdout)["against"]["CIDEr"]
    for end in ("difference", "low", "high"):
        assert alone[end] == pytest.approx(
            ranking[f"test CIDEr vs first {end}"]["theirs"], abs=1e-3
        )


def add_own_data(project, table):
    """Write the page's table with more rows, and settings for a tiny model."""
    more = [f"{number}.mp4,Two CATS." for number in range(6)]
    (project / "captions.csv").write_text(table + "\n".join(more))
    (project / "videos").mkdir()
    for number, name in enumerate(pd.read_csv(project / "captions.csv")["video"].unique()):
        encode(project / "videos" / name, frames=1 + 10 * number)
    train = {"min_steps": 40, "learning_rate": 0.02, "validate_every": 99, "keep_start": False}
    configure(project, video_lm={"model": {"lora_layers": "all"}, "train": train})
    configure(project, shards=1, scores={"resamples": 20}, compute={"mixed_precision": False})
    scst = {"train": {"min_steps": 2, "options": {"samples": 2}}}
    configure(project, also_run=["vlm-scst"], variants={"vlm-scst": scst})


def test_own_videos_lead_to_tables_and_a_fine_tuned_model_that_captions(tmp_path):
    terminal = with_tiny_models(tmp_path, tmp_path)
    encode(tmp_path / "beach.mp4")

    for language, text in steps("docs/tutorials/own-videos.md"):
        if language == "csv":
            add_own_data(terminal.folder, text)
        else:
            terminal.run(text)

    project = terminal.folder
    assert "8 intact, 0 missing" in terminal.last("vidgraph check").stdout
    assert work_in(terminal.last("vidgraph run").stderr) == {"sample": 8, "tokens": 8, "fit": 2}
    assert not {"regions", "appearance", "motion"} & {
        p.name for p in project.glob("results/logs/*")
    }
    table = (project / "results/tables/vlm.md").read_text()
    assert all(f"| {row} " in table for row in ("vlm-zero-shot", "vlm", "vlm-scst"))
    assert "pretraining" in table and "vlm-scst" in (project / "results/report.html").read_text()
    inputs = pd.read_csv(project / "results/tables/inputs.csv").set_index("name")
    assert inputs["own-videos loss tokens difference"]["vlm"] != 0
    assert inputs["own-videos loss tokens p"].notna().sum() == 3
    said = terminal.last("vidgraph caption").stdout.partition("] ")[2].strip()
    assert said in set(pd.read_csv(project / "captions.csv")["caption"])

    # A moved model folder says what it said in its run.
    predicted = load_predictions(project / "results/own-videos/predictions/vlm/seed0/test.json")
    clip = min(predicted)
    [video] = project.glob(f"videos/{Path(clip).stem}.*")
    shutil.copytree(project / MODEL, tmp_path / "moved")
    terminal.run(f"cd .. && vidgraph caption {video} --model moved --format txt")
    assert terminal.last("cd").stdout.strip() == predicted[clip].caption

    # Another prompt takes the same tokens; and two processes train as one does.
    one, env = load_file(project / MODEL / "adapter_model.safetensors"), terminal.environment
    prompt = "video_lm.model.prompt=What?"
    assert "tokens" not in planned(project, "train", "--config", prompt, env=env)
    configure(project, training_processes=2)
    forced = "results/own-videos/trained/vlm/seed0"
    assert work(project, "train", "--forcerun", forced, env=env)["fit"] >= 1
    two = load_file(project / MODEL / "adapter_model.safetensors")
    torch.testing.assert_close(one, two, rtol=0, atol=0.02)
