"""Files as released versions wrote them. Never remake these: users have files like them.

`version1` holds a small training's inputs, checkpoint and model folders, and in `said.json` what
those models said when they were written.
"""

import json
import logging
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from tests.video.packing import pack
from vidgraph.cache.store import Store
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.features.fetch import load_extractor
from vidgraph.models.card import History, ModelCard, network_record
from vidgraph.models.data import Data
from vidgraph.models.inference import TrainedModel
from vidgraph.project.load import load_project
from vidgraph.settings.config import ComputeSettings, Machine
from vidgraph.training.checkpoints import CHECKPOINT_FILE, load_checkpoint
from vidgraph.training.fit import Saving, fit
from vidgraph.training.objectives import build_objective
from vidgraph.video.sampled import SampledClip

STORED = Path(__file__).with_name("version1")
SAID = json.loads((STORED / "said.json").read_text())
CPU = torch.device("cpu")


def stores():
    return {path.stem: Store([path]) for path in (STORED / "stores").glob("*.h5")}


def test_the_feature_store_and_the_graph_file_open_whole():
    opened = stores()
    assert {stage: len(store) for stage, store in opened.items()} == dict.fromkeys(
        ("regions", "appearance", "motion", "knn"), 10
    )
    regions = opened["regions"]["clip9"]
    assert regions["features"].shape == (2, 3, 5) and regions["features"].dtype == np.float16
    assert regions["boxes"][1, 1].tolist() == [0.5, 0, 1, 1]
    assert regions["size"].tolist() == [100, 50]
    assert opened["knn"]["clip0"]["neighbours"][0].tolist() == [[4, 5], [3, 5], [3, 4]]


def test_the_corpus_and_the_config_open():
    box = Corpus.load(STORED / "usable.json").clips[1].captions[0].boxes[0]
    assert (box.xyxy, box.classes, box.frame) == ((0, 0, 50, 50), ("cat",), 1)
    assert load_project([STORED / "config.yaml"]).datasets["own-videos"].config.seeds == 3


@pytest.mark.parametrize("variant", SAID)
def test_a_model_folder_says_what_it_said(variant):
    model = TrainedModel.load(STORED / "models" / variant, CPU)
    said = model.describe([Clip("clip9", "", "test", ())], Data(Corpus((), ""), stores()))["clip9"]
    assert said.caption == SAID[variant]["caption"]
    assert sum(p.numel() for p in model.captioner.parameters()) == SAID[variant]["parameters"]
    assert History.load(STORED / "models" / variant).best_epoch > 0


def test_a_model_folders_own_network_still_makes_features():
    record = network_record(STORED / "models/baseline", "appearance")
    picture = np.full((32, 32, 3), 128, np.uint8)
    features = load_extractor(record, CPU).extract(SampledClip(pack([picture])))["features"]
    np.testing.assert_allclose(features[0], SAID["baseline"]["grey_features"], atol=1e-2)


def test_the_checkpoint_restores_the_captioner_and_both_optimisers():
    state = load_checkpoint(STORED / "checkpoint", "sample")
    captioner = TrainedModel.load(STORED / "models/d-lsg", CPU).captioner
    captioner.load_state_dict(state["weights"])
    objective = build_objective(captioner, CPU, 15, ComputeSettings())
    objective.load_state_dict(state["objective"])
    restored = objective.state_dict()
    assert state["step"] == 7 and restored.keys() == state["objective"].keys()
    assert all(torch.equal(restored[name], value) for name, value in state["objective"].items())


@pytest.mark.slow
def test_the_checkpoint_resumes_as_in_its_own_release(tmp_path, caplog):
    caplog.set_level(logging.INFO, "vidgraph")
    model, corpus = STORED / "models/d-lsg", Corpus.load(STORED / "usable.json")
    saving = Saving(shutil.copytree(STORED / "checkpoint", tmp_path / "checkpoint"), "sample", 300)
    recipe, out = ModelCard.load(model).recipe, tmp_path / "out"
    fit(ModelCard(recipe, 0.2), 0, Data(corpus, stores()), saving, Machine(device="cpu"), out)
    assert "resumed at step 7" in caplog.text
    # As the release that wrote the checkpoint goes on from it. Other CPUs round otherwise.
    expected = {
        "critic_gap": 0.023518,
        "critic_penalty": 0.47962,
        "words": 2.219274,
        "adversarial": -0.499358,
    }
    assert History.load(out).epochs[2].losses == pytest.approx(expected, abs=2e-5)
    weights = load_file(out / "model.safetensors").values()
    assert sum(float(w.abs().sum()) for w in weights) == pytest.approx(486.05, rel=2e-3)


def test_files_of_a_newer_format_are_refused_by_name(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "stored")
    with h5py.File(copy / "stores/knn.h5", "r+") as file:
        file.attrs["version"] = 2
    card = copy / "models/d-lsg/model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"version": 4}))
    checkpoint = STORED / "checkpoint" / CHECKPOINT_FILE
    with safe_open(checkpoint, "pt") as file:
        header = json.loads(file.metadata()["vidgraph"]) | {"version": 2}
    save_file(load_file(checkpoint), copy / CHECKPOINT_FILE, {"vidgraph": json.dumps(header)})

    for name, kind, opening in [
        ("knn.h5", "store", lambda: Store([copy / "stores/knn.h5"])),
        ("model.json", "model", lambda: TrainedModel.load(card.parent, CPU)),
        (CHECKPOINT_FILE, "checkpoint", lambda: load_checkpoint(copy, "sample")),
    ]:
        with pytest.raises(VidgraphError, match=f"{name} has {kind} format [24].*Upgrade"):
            opening()
