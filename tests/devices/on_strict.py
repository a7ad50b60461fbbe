"""Runs every check on the second device, and prints how far each is from the CPU, or its error."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from tests.devices import strict
from tests.features.versions import components
from vidgraph.models.dlsg import encoder
from vidgraph.models.hast import attention
from vidgraph.selftest.checks import CHECKS
from vidgraph.selftest.run import compare, distance

# Those that the self-test has for one architecture only, or not at all.
FURTHER = (
    "regions-detectron2",
    "regions-trained",
    "appearance-trained",
    "motion-trained",
    "tokens-vlm",
    "boxes-open-vocabulary",
    "graph-relation",
)


def component(name, folder):
    found = []
    for device in (strict.CPU, strict.DEVICE):
        (own := folder / device.type).mkdir()
        with patch.object(components, "CPU", device):
            found.append(components.COMPONENTS[name].outputs(own))
    return distance(*found)


def planted(module, name, faulty, check, folder):
    with patch.object(module, name, faulty):
        return compare(check, strict.DEVICE, folder)


def _left_on_the_cpu(mask):
    return torch.zeros(len(mask), 1, *mask.shape[1:])


def _through_numpy(queries, keys, absent, scaled=True):
    queries.detach().numpy()
    return (queries @ keys.mT).softmax(dim=-1)


CASES = {
    **{name: partial(compare, name, strict.DEVICE) for name in CHECKS},
    **{name: partial(component, name) for name in FURTHER},
    "planted tensor": partial(planted, attention, "penalties", _left_on_the_cpu, "train hast"),
    "planted numpy": partial(planted, encoder, "affinity", _through_numpy, "decode dlsg"),
}


def outcome(name):
    with TemporaryDirectory() as folder:
        try:
            return CASES[name](Path(folder))
        except strict.Misplaced as error:
            return f"misplaced: {error}"


if __name__ == "__main__":
    print(json.dumps({name: outcome(name) for name in sys.argv[1:] or CASES}))
