import json
import subprocess
import sys

import pytest

from tests.workflow.projects import CLONE, ENVIRONMENT, configure

pytestmark = pytest.mark.workflow


def test_the_wheel_inits_runs_and_captions_outside_any_clone(tmp_path):
    environment = {k: v for k, v in ENVIRONMENT.items() if k != "PYTHONPATH"}

    def call(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-6000:]
        return done.stdout

    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CLONE)
    call(sys.executable, "-m", "venv", "venv")
    call("venv/bin/pip", "install", "--quiet", next(tmp_path.glob("*.whl")))
    vidgraph, project = tmp_path / "venv/bin/vidgraph", tmp_path / "project"

    call(vidgraph, "init", project)
    small = {"steps": 2, "batch_size": 2}
    shapes = {"train": 6, "val": 2, "test": 2}
    configure(project, run=["baseline"], shards=1, shapes=shapes, dlsg={"train": {"epochs": 1}})
    configure(project, detector_training=small, motion_training=small)
    assert "config" in subprocess.run([vidgraph, "doctor"], capture_output=True, text=True).stdout
    call(vidgraph, "run", cwd=project)
    assert (project / "results/report.html").exists()

    generated = project / "results/shapes/generated"
    checked = call(
        vidgraph, "check", generated / "captions.csv", "--videos", generated / "videos", "--json"
    )
    assert len(json.loads(checked)["clips"]) == 10
    model = project / "results/shapes/models/baseline/seed0"
    said = call(vidgraph, "caption", generated / "videos", "--model", model, "--format", "json")
    assert len(json.loads(said)) == 10
