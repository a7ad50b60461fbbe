"""What docs/measurements.md tells its reader to run."""

import re
import shutil

import pytest
import yaml

from tests.workflow.projects import CLONE, planned

pytestmark = pytest.mark.workflow


@pytest.mark.parametrize(
    ("name", "data", "trainings"),
    [
        ("msrvtt-stills", "msrvtt-stills", 5 * 3),
        ("msrvtt-stills-vlm", "msrvtt-stills", 2),
        ("flickr-entities", "flickr-entities", 6 * 3),
    ],
)
def test_an_experiment_plans_its_trainings_from_the_real_data(
    shared, tmp_path, name, data, trainings
):
    config = shutil.copy(CLONE / "experiments" / f"{name}.yaml", tmp_path)
    for file in yaml.safe_load((tmp_path / f"{name}.yaml").read_text())["data"].values():
        (tmp_path / file).symlink_to(shared / "data" / data / file)

    assert planned(tmp_path, "--configfile", config)["fit"] == trainings


@pytest.mark.parametrize(
    ("name", "trainings"),
    [
        ("msrvtt-frames", 5 * 2),
        ("msrvtt-frames-sweep", 5 * 4),  # A row is one of its own sweep's four points.
        ("msrvtt-paper-widths", 1),
    ],
)
def test_the_command_in_an_msrvtt_experiments_header_plans_its_trainings(
    shared, tmp_path, name, trainings
):
    shutil.copytree(CLONE / "experiments", tmp_path, dirs_exist_ok=True)
    (data := tmp_path / "data/msrvtt").mkdir(parents=True)
    (data / "videos").symlink_to(shared / "data/msrvtt-frames/videos")
    (data / "captions").mkdir()
    for file in (shared / "data/msrvtt").glob("*.json"):
        (data / "captions" / file.name).symlink_to(file)
    (command,) = re.findall(r"^# vidgraph run (.*)", (tmp_path / f"{name}.yaml").read_text(), re.M)

    assert planned(tmp_path, *command.split())["fit"] == trainings
