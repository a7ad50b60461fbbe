"""Features are standardised by statistics of the training clips, which stay with the model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.small_run import recipe_of, small_data, train
from vidgraph.models.card import ModelCard
from vidgraph.models.data import Data
from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.dlsg.standardise import Standardiser
from vidgraph.models.families import stages_read
from vidgraph.weights.files import load_weights

SETTINGS = {"standardise_features": True, "normalise_regions": True, "mask_weak_regions": True}


def started(corpus, stores, family=DLSG):
    torch.manual_seed(0)
    card = ModelCard(recipe_of({"model": SETTINGS}), 0.2)
    return family.start_model(card, Data(corpus, stores).only(stages_read(card.recipe))).eval()


def test_the_statistics_on_paper():
    layer = Standardiser(2)
    for rows in ([[0.0, 3], [0, 17], [2, 17]], [[2.0, 3]]):
        layer.partial_fit(torch.tensor(rows))
    # The means are 1 and 10, and the variances 1 and 49, whose mean is 5².
    assert layer(torch.tensor([11.0, 5])).tolist() == [2, -1]


@pytest.mark.parametrize("rows", [torch.ones(1, 2), torch.zeros(3, 2), torch.ones(0, 2)])
def test_features_that_never_vary_stay_finite_in_half_precision(rows):
    layer = Standardiser(2)
    layer.partial_fit(rows)
    standard = layer(torch.tensor([3.0, -3]).half())
    assert standard.dtype == torch.float16 and standard.isfinite().all()


def test_only_training_clips_and_unmasked_regions_are_measured():
    corpus, stores = small_data()
    encoder, ids = started(corpus, stores).encoder, [clip.id for clip in corpus.split("train")]
    rows = np.concatenate([stores["motion"][clip]["features"] for clip in ids]).astype(float)
    np.testing.assert_allclose(encoder.frames.standard_motion.mean, rows.mean(axis=0), rtol=1e-5)
    # The third region of each frame scores under 0.2.
    rows = stores["regions"].stack(ids, "features")[:, :, :2].reshape(-1, 5).astype(float)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    np.testing.assert_allclose(encoder.graph.standard.mean, rows.mean(axis=0), atol=1e-5)


def test_a_subclass_may_replace_the_frame_nodes_and_widen_the_regions():
    class WithBoxes(DLSG):
        def __init__(self, recipe, sizes):
            super().__init__(recipe, replace(sizes, regions=sizes.regions + 4))
            self.encoder.frames = torch.nn.Identity()

        def collate_clips(self, stores, ids, device):
            clips = super().collate_clips(stores, ids, device)
            return replace(clips, regions=torch.cat([clips.regions, clips.boxes], dim=-1))

    mean = started(*small_data(), WithBoxes).encoder.graph.standard.mean
    assert len(mean) == 9 and mean[8] > mean[6]  # Every box's bottom is below its top.


@torch.no_grad()
def test_an_extractors_offset_and_scale_change_nothing():
    def words(scale, offset):
        corpus, stores = small_data()
        for arrays in (*stores["appearance"].values(), *stores["motion"].values()):
            arrays["features"] = scale * arrays["features"].astype(np.float32) + offset
        del stores["knn"]
        model = started(corpus, stores)
        return model.encoder(model.collate_clips(stores, ["clip6"], torch.device("cpu"))).words

    torch.testing.assert_close(words(8, np.float32([5, -20, 0])), words(1, 0), atol=1e-4, rtol=0)


def test_fine_tuning_keeps_the_statistics_that_the_weights_were_trained_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, (corpus, stores) = train("first", {"model": SETTINGS}), small_data()
    for arrays in stores["motion"].values():
        arrays["features"] += 1
    second = train("second", {"train": {"start_from": str(first)}}, data=(corpus, stores))
    means = [
        load_weights(model)["encoder.frames.standard_motion.mean"] for model in (first, second)
    ]
    assert means[0].any() and torch.equal(*means)
