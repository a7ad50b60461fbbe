"""The graph layers keep what their inputs hold, whatever the features' scale."""

import itertools
from dataclasses import replace

import pytest
import torch

from tests.models.dlsg.tiny import DEFAULTS, tiny_clips, tiny_model
from vidgraph.models.dlsg import DlsgSettings
from vidgraph.models.dlsg.encoder import Encoder
from vidgraph.models.interface import Clips, Sizes
from vidgraph.settings.fields import build

PAPER = Sizes(vocabulary=0, appearance=1536, motion=1024, regions=2048, classes=0)


@torch.no_grad()
def starting_cosines(of="words", correlation=0.0, **settings):
    """Return each channel's mean cosine between different visual words, at the paper's sizes."""
    torch.manual_seed(0)
    encoder = Encoder(build(DlsgSettings, DEFAULTS["model"] | settings), PAPER).eval()
    shapes = [(26, PAPER.appearance), (26, PAPER.motion), (26, 36, PAPER.regions)]
    appearance, motion, regions = (
        (1 - correlation) ** 0.5 * torch.randn(1, *shape)
        + correlation**0.5 * torch.randn(shape[1:])
        for shape in shapes
    )
    clips = Clips(appearance, motion, torch.tensor([26]), regions, torch.ones(1, 26, 36).bool())
    pairs = itertools.combinations(getattr(encoder(clips), of)[:, 0].unbind(dim=1), 2)
    return torch.stack([torch.cosine_similarity(*pair) for pair in pairs]).mean(dim=0)


def test_the_visual_words_start_apart_at_the_papers_sizes():
    assert starting_cosines().max() < 0.5
    assert starting_cosines(scale_aggregation=True).min() > 0.9


def test_the_visual_words_start_on_different_frames_even_if_those_are_alike():
    assert starting_cosines("sources", correlation=0.75).max() < 0.5
    assert starting_cosines("sources", correlation=0.75, scale_aggregation=True).min() > 0.9


@pytest.mark.parametrize("factor", [10, 0.001])
@torch.no_grad()
def test_equation_3_does_not_depend_on_the_scale_of_the_regions(factor):
    encoder, clips = tiny_model(model={"latent_aggregation": False}).encoder, tiny_clips()
    frames = encoder(clips).words
    torch.testing.assert_close(
        encoder(replace(clips, regions=factor * clips.regions)).words, frames, atol=1e-5, rtol=0
    )
    assert not torch.allclose(encoder(replace(clips, regions=-clips.regions)).words, frames)


@pytest.mark.parametrize("standardise", [False, True])
@torch.no_grad()
def test_only_standardised_features_get_dropout_and_only_in_training(standardise):
    model = tiny_model(model={"standardise_features": standardise, "dropout": 0.5})
    frames, read = model.encoder.frames, []
    frames.joint.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    for training in (True, False):
        frames.train(training)(tiny_clips())
    dropped = [float((features == 0).double().mean()) for features in read]
    assert dropped == [pytest.approx(0.5, abs=0.15) if standardise else 0, 0]


def test_regions_of_zeros_give_finite_words_and_gradients():
    encoder, clips = tiny_model().float().encoder, tiny_clips()
    clips = Clips(
        clips.appearance.float(),
        clips.motion.float(),
        clips.row_counts,
        torch.zeros(clips.regions.shape),
        clips.region_mask,
    )
    encoder(clips).words.square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in encoder.parameters())
