"""A training is kept for as long as the versions of its family and its objective stay.

`versions.json` holds what each version gave on the stored features. Never change a value in it.
"""

import json
from pathlib import Path

import pytest

from tests.models.vlm.conftest import Tiny
from tests.tiny_models import save_tiny
from tests.training.small_run import DLSG, HAST, train
from vidgraph.cache.store import Store
from vidgraph.corpus.types import Corpus
from vidgraph.models.card import History, weights_file
from vidgraph.models.families import FAMILIES
from vidgraph.selftest.tiny_extractors import seeded
from vidgraph.settings.fields import to_json
from vidgraph.training.objectives import OBJECTIVES
from vidgraph.weights.files import load_weights

DATA = Path(__file__).parents[1] / "stored" / "version1"
PINNED = json.loads(Path(__file__).with_name("versions.json").read_text())
SHORT = {
    "model": {"transformer_heads": 2},
    "train": {"epochs": 2, "learning_rate": 0.01, "teacher_pace": 2},
}
SPECS = {f"family {name}": spec for name, spec in FAMILIES.items() if spec.trains}
SPECS |= {f"objective {name}": spec for name, spec in OBJECTIVES.items()}
SPECS["standardised dlsg"] = FAMILIES["dlsg"]
RECIPES = {f"family {name}": {"family": name} for name in FAMILIES}
RECIPES |= {f"objective {name}": {"train": {"objective": name}} for name in OBJECTIVES}
RECIPES |= {"family hast": HAST, "objective likelihood": HAST, "objective adversarial": DLSG}
RECIPES["standardised dlsg"] = {
    "model": {"normalise_regions": True, "scale_aggregation": False, "standardise_features": True}
}


def flat(settings, prefix=""):
    found = {}
    for key, value in settings.items():
        nested = isinstance(value, dict) and value
        found |= flat(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return found


@pytest.mark.parametrize("name", SPECS)
def test_the_declared_version_gives_its_stored_outputs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stores = {path.stem: Store([path]) for path in (DATA / "stores").glob("*.h5")}
    data, networks = (Corpus.load(DATA / "usable.json"), stores), {}
    if name == "family vlm":
        tiny = Tiny(save_tiny("qwen3_vl", tmp_path / "base", prepare=seeded))
        data, networks = tiny.data[:2], tiny.data.networks
    folder = train("model", SHORT, RECIPES[name], data=data, networks=networks)
    weights = load_weights(folder, weights_file(folder).name).values()
    settings = to_json(SPECS[name].settings())
    found = {
        "losses": [epoch.losses for epoch in History.load(folder).epochs],
        "parameters": sum(weight.numel() for weight in weights),
        "checksum": sum(float(weight.double().abs().sum()) for weight in weights),
        "defaults": flat({k: v for k, v in settings.items() if k not in ("family", "decode")}),
    }
    key = f"{name} {SPECS[name].version}"
    assert key in PINNED, f'Add to versions.json: "{key}": {json.dumps(found)}'
    pinned = PINNED[key]
    bump = f"The {name} trains otherwise than before. If that is meant, bump its `version`."
    assert found["parameters"] == pinned["parameters"], bump
    # Other CPUs' kernels move the losses by 4e-7, and the checksum by 6e-5 of itself.
    assert found["losses"] == [pytest.approx(one, abs=2e-5) for one in pinned["losses"]], bump
    assert found["checksum"] == pytest.approx(pinned["checksum"], rel=5e-4), bump
    changed = [
        k for k, value in pinned["defaults"].items() if found["defaults"].get(k, ...) != value
    ]
    assert not changed, f"A new default changes what a key means: bump the `version` of the {name}."
    new = found["defaults"].keys() - pinned["defaults"].keys()
    assert not new, f'A new setting needs no new version. Add its default to "{key}".'
