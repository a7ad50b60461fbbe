"""Costly results are kept by their component's version, so one version must give one output."""

import json

import numpy as np
import pytest

from tests.features.versions.components import COMPONENTS, defaults_of, outputs_of, recorded_file
from vidgraph.features.extractors import EXTRACTORS
from vidgraph.graphs import GRAPHS

RECORD = "run `python -m tests.features.versions.components` to record the new version"
BUMP = f"If that is meant, bump its version, so that users' results are made again, and {RECORD}."
TOLERANCE = 2e-3  # Of an array's largest value. A float16 feature may round either way.
TRAINED_TOLERANCE = 2e-2  # Adam magnifies the last bits, in which CPUs differ.

pytestmark = pytest.mark.filterwarnings("ignore:torch.meshgrid")


def recorded(name):
    assert recorded_file(name).exists(), f"{name} has no recorded outputs: {RECORD}."
    return json.loads(recorded_file(name).read_text())


@pytest.mark.parametrize("name", COMPONENTS)
def test_a_version_gives_its_recorded_outputs(name, tmp_path):
    expected, found = recorded(name), outputs_of(name, tmp_path)
    del expected["defaults"]
    tolerance = TRAINED_TOLERANCE if name.endswith("trained") else TOLERANCE
    assert found.keys() == expected.keys(), f"{name} gives other arrays. {BUMP}"
    for key, then in expected.items():
        now, message = found[key], f"{name} gives other `{key}`. {BUMP}"
        assert (now["dtype"], now["shape"]) == (then["dtype"], then["shape"]), message
        scale = np.abs(then["values"]).max(initial=0) if "float" in then["dtype"] else 0
        np.testing.assert_allclose(
            now["values"], then["values"], 0, tolerance * scale, False, message
        )


@pytest.mark.parametrize("name", COMPONENTS)
def test_a_version_keeps_its_defaults(name):
    """A setting at its default is in no key. A new setting needs no new version."""
    then, now = recorded(name)["defaults"], defaults_of(name)
    assert {key: now.get(key) for key in then} == then, f"A default of {name} changed. {BUMP}"


def test_every_built_in_component_is_guarded():
    names = {f"{stage}-{name}" for stage, specs in EXTRACTORS.items() for name in specs}
    assert (names | {f"graph-{name}" for name in GRAPHS}) - COMPONENTS.keys() == set()
