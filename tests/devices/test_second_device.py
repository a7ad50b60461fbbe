import json
import sys

import pytest

from tests.workflow.projects import CLONE, call
from vidgraph.features.extractors import EXTRACTORS
from vidgraph.graphs import GRAPHS
from vidgraph.models.families import FAMILIES
from vidgraph.training.objectives import OBJECTIVES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcomes():
    done = call(CLONE, sys.executable, "-m", "tests.devices.on_strict")
    return json.loads(done.stdout.splitlines()[-1])


def test_everything_gives_the_cpus_results(outcomes):
    # None is for self-critical training, whose draws can't be compared.
    wrong = {
        name: found
        for name, found in outcomes.items()
        if found is not None and (isinstance(found, str) or not found < 1e-3)
    }
    assert wrong.keys() == {"planted tensor", "planted numpy"}, wrong


def test_planted_faults_are_caught(outcomes):
    assert "got tensors on both devices" in outcomes["planted tensor"]
    assert "misplaced: numpy can't read" in outcomes["planted numpy"]


def test_no_component_is_left_out(outcomes):
    trained = [name for name, spec in FAMILIES.items() if spec.trains]
    wanted = {f"{work} {name}" for name in trained for work in ("train", "decode")}
    wanted |= {f"train {name}" for name in OBJECTIVES.keys() - {"likelihood"}}
    wanted |= {f"{stage} {name}" for stage, own in EXTRACTORS.items() for name in own}
    wanted |= {f"graph {name}" for name in GRAPHS}
    ran = {name.removeprefix("extract ").replace("-", " ") for name in outcomes}
    assert {name.replace("-", " ") for name in wanted} <= ran
