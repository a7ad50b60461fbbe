"""`vidgraph run captions` ends as one `vidgraph caption` does."""

import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import get_args, get_type_hints

import pytest
import yaml

from tests.captioning.mock_server import MockServer
from tests.captioning.scripted import film
from tests.captioning.test_folder_jobs import files
from tests.workflow.projects import CLONE, vidgraph
from tests.workflow.test_slurm import CLUSTER, SUBMIT, on_cluster
from vidgraph.captioning.api import CaptionJob, VideoCaptioner
from vidgraph.captioning.writers.formats import FORMATS, PAGE
from vidgraph.errors import VidgraphError
from vidgraph.project.load import project_from
from vidgraph.settings.caption import CaptionSettings
from vidgraph.settings.config import Machine
from vidgraph.workflow.plan.captions import CaptionPlan
from vidgraph.workflow.stages import captions as stages

NAMES = ["a.mp4", "a.mov", "a-2.mp4", "b.mp4", "c.mp4", "sub/a.mp4"]
# It runs a command beside a mock server, and kills a shard at the first request.
KILLING = """
import subprocess, sys, threading, psutil
from tests.captioning.mock_server import MockServer, completion
once = threading.Lock()
def answer(request):
    if not request.is_probe and once.acquire(blocking=False):
        for end in psutil.net_connections():  # The cluster's namespace has no others.
            if end.pid and end.raddr and end.raddr.port == server.server_port:
                return psutil.Process(end.pid).kill()
    return completion(request)
with MockServer(answer) as server:
    sys.exit(subprocess.run([*sys.argv[1:], "--config", f"caption.server={server.url}"]).returncode)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Videos without captions, and no other data."""
    monkeypatch.chdir(tmp_path)
    Path("in/sub").mkdir(parents=True)
    films = [film(Path(f"{colour}.mp4"), (colour, 1)) for colour in ("red", "lime", "blue")]
    for number, name in enumerate(NAMES):  # A `free` box makes each one's bytes its own.
        Path("in", name).write_bytes(films[number % 3].read_bytes() + b"\0\0\0\x09free%d" % number)
    caption = {"videos": "in", "format": "srt", "frames": 2}
    config = {"shards": 3, "cluster": CLUSTER, "caption": caption}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return tmp_path


def one_job(server):
    for form in ("srt", "html"):
        captioner = VideoCaptioner(server=server.url, frames=2, lazy=True)
        CaptionJob(captioner, "in", "results/whole", format=form).run()
    return files("results/whole")


@pytest.mark.workflow
def test_a_bad_video_costs_only_itself_and_leaves_only_its_shard_to_do(project):
    Path("in/bad.mp4").write_text("<html>")
    no_environment = {"VIDGRAPH_ENVIRONMENT": None, "VIDGRAPH_CACHE": project / "cache"}
    with MockServer() as server:
        words = ["captions", "--config", "shards=2", f"caption.server={server.url}"]
        told = vidgraph(project, "run", *words, fails=True, env=no_environment).stderr
        assert len(server.asked) == len(NAMES) and not (project / "cache/envs").exists()
        assert files("results/captions") == one_job(server)
    assert "Videos with problems: 1.\nin/bad.mp4: it is damaged" in told.rpartition("Failed:")[2]
    assert len([*Path("results/.jobs/caption_shard").glob("*.done")]) == 1
    assert len([*Path("results/logs/caption_shard").glob("*.log")]) == 2


@pytest.mark.workflow
def test_on_a_cluster_a_killed_shard_is_retried_and_all_end_as_one_job(project):
    serving = shlex.join(
        [sys.executable, "-c", f"import sys; sys.path += [{str(CLONE)!r}]{KILLING}"]
    )

    jobs = on_cluster(project, f"{serving} {SUBMIT} captions")

    assert all("rule_caption_shard" in job["Comment"] for job in jobs)
    assert sorted(job["JobState"] for job in jobs) == ["COMPLETED"] * 3 + ["FAILED"]
    with MockServer() as server:
        assert files("results/captions") == one_job(server)


def plan(**caption):
    values = {"shards": 3, "caption": {"videos": "in"} | caption}
    return CaptionPlan(project_from(values, "config.yaml").config, Path("results"))


def test_a_new_or_changed_video_changes_one_shard(project):
    for name in ("new.mp4", "b.mp4"):
        before = plan().shards
        shutil.copy("blue.mp4", Path("in", name))
        assert len(plan().shards.items() - before.items()) == 1


def test_only_a_model_that_the_run_makes_is_trained_first_and_trusted(project):
    own = "results/own-videos/models/vlm/seed0"
    for spelling in (own, f"./{own}/", f"{project}/{own}"):
        assert plan(model=spelling).own_model == Path(own)
        assert plan(model=spelling).settings.trust_code
    for other in (f"../{own}", "results/other/models/vlm/seed0", "owner/name"):
        assert plan(model=other).own_model is None and not plan(model=other).settings.trust_code


@pytest.mark.parametrize(
    ("caption", "message"),
    [
        ({"videos": []}, "Name their folder"),
        ({"videos": ["in", "absent"]}, "`caption.videos`: absent: there is no such file"),
        ({"server": "localhost:8000"}, "`caption.server`: .* is not a server's address"),
        ({"format": "str"}, "closest: srt"),
    ],
)
def test_a_wrong_setting_is_named(project, caption, message):
    with pytest.raises(VidgraphError, match=message):
        _ = plan(**caption).shards


def test_a_context_reaches_the_model_and_a_check_is_fetched_before_the_shards(project, monkeypatch):
    job, fetched = SimpleNamespace(machine=Machine(), name="shard"), []
    monkeypatch.setattr("vidgraph.weights.hub.fetch_model", lambda name: [fetched.append(name)])
    with MockServer() as server:
        checking = plan(server=server.url, check=True)
        stages.fetch(job, checking.settings, Path("out"), Path("fetch.json"))
        assert checking.needs_torch and len(fetched) == 1 and "siglip" in fetched[0]
        settings = plan(server=server.url, context="A ball game", videos="red.mp4").settings
        stages.caption_shard(job, 0, 1, settings, Path("out"), Path("0.json"))
    assert server.asked[0].texts[-1].startswith("A ball game. ")


def test_the_config_takes_the_commands_formats():
    assert get_args(get_type_hints(CaptionSettings)["format"]) == (*FORMATS, PAGE)
