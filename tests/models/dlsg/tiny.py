"""A tiny D-LSG in double precision, and a batch with every awkward case in it."""

from dataclasses import fields, replace

import torch

from vidgraph.models.dlsg.model import DLSG
from vidgraph.models.dlsg.standardise import Standardiser
from vidgraph.models.families import Recipe
from vidgraph.models.interface import END, Captions, Clips, Sizes
from vidgraph.project.variants import papers
from vidgraph.settings.fields import build, merge

SIZES = Sizes(vocabulary=11, appearance=5, motion=4, regions=7, classes=0)
DEFAULTS = papers()["dlsg"].recipe
SETTINGS = {
    "text": {"max_words": 6},
    "model": {
        **DEFAULTS["model"],
        "word_width": 3,
        "hidden_width": 6,
        "graph_width": 8,
        "attention_width": 5,
        "visual_words": 3,
        "dropout": 0,
    },
    "critic": {"width": 4, "selected_words": 2, "steps": 2, "weight": 0.5},
    "train": {"teacher_floor": 1, "learning_rate": 0.01},
}


def tiny_model(**sections):
    torch.manual_seed(0)
    return shaken(DLSG(build(Recipe, merge(SETTINGS, sections)), SIZES))


def shaken(network):
    """Norms and biases start at 1 and 0, where a mistake in their use would not show."""
    with torch.no_grad():
        for weight in network.double().parameters():
            weight += 0.2 * torch.randn_like(weight)
        for layer in network.modules():
            if isinstance(layer, Standardiser):
                layer.mean.normal_(std=0.2)
                layer.scale.uniform_(0.5, 2)
    return network


def tiny_clips(row_counts=(4, 1, 3), regions=True):
    """Clip 0 has a frame without regions, and clip 2 has none at all. Padding holds noise."""
    generator = torch.Generator().manual_seed(1)

    def noise(*shape):
        return torch.randn(3, *shape, generator=generator, dtype=torch.float64)

    clips = Clips(noise(4, SIZES.appearance), noise(4, SIZES.motion), torch.tensor(row_counts))
    if not regions:
        return clips
    mask = torch.ones(3, 2, 3, dtype=torch.bool)
    mask[0, 1] = mask[1, 0, 2] = mask[2] = False
    return replace(clips, regions=noise(2, 3, SIZES.regions), region_mask=mask)


def tiny_captions():
    sentences = [[4, 9, 3, 7, 5], [6, 6, 10], [8, 4, 5], [7, 10], [9]]
    words = torch.tensor([[*words, END, *[0] * (6 - len(words))] for words in sentences])
    lengths = torch.tensor([len(words) + 1 for words in sentences])
    return Captions(torch.tensor([1, 0, 2, 0, 1]), words, lengths)


def take(batch, rows):
    """Some clips of `Clips`, or some captions of `Captions`."""
    values = {field.name: getattr(batch, field.name) for field in fields(batch)}
    return replace(batch, **{k: v[rows] for k, v in values.items() if v is not None})


def moved(batch, device, dtype):
    values = {field.name: getattr(batch, field.name) for field in fields(batch)}
    return replace(
        batch,
        **{
            name: value.to(device, dtype if value.is_floating_point() else None)
            for name, value in values.items()
            if value is not None and name not in ("lengths", "row_counts")
        },
    )


def assert_same_gradients(ours, expected, network):
    torch.testing.assert_close(ours, expected)
    weights = dict(network.named_parameters())
    found, wanted = (
        torch.autograd.grad(loss, [*weights.values()], retain_graph=True, materialize_grads=True)
        for loss in (ours, expected)
    )
    assert any(gradient.any() for gradient in wanted)
    torch.testing.assert_close(
        dict(zip(weights, found, strict=True)), dict(zip(weights, wanted, strict=True))
    )
