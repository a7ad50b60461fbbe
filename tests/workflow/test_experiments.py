"""What docs/papers/evidence.md tells its reader to run."""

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
