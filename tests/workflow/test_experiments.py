"""What docs/measurements.md tells its reader to run."""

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


def test_the_msrvtt_experiment_plans_its_sweep_from_the_real_annotations(shared, tmp_path):
    config = shutil.copy(CLONE / "experiments/msrvtt-frames.yaml", tmp_path)
    (data := tmp_path / "data/msrvtt").mkdir(parents=True)
    (data / "videos").symlink_to(shared / "data/msrvtt-frames/videos")
    (data / "captions").mkdir()
    for file in (shared / "data/msrvtt").glob("*.json"):
        (data / "captions" / file.name).symlink_to(file)

    jobs = planned(tmp_path, "sweep", "--configfile", config, "--config", "seeds=1")

    assert jobs["fit"] == 5 * 4  # A row is one of its own sweep's four points.
