"""Small models and batches for the tests of HAST and its baselines."""

from dataclasses import replace

import torch

from vidgraph.models.baselines.model import MaskedTransformer, TemporalAttention, ZhouGVD
from vidgraph.models.families import ModelSettings, Recipe
from vidgraph.models.hast import GraphSettings
from vidgraph.models.hast.model import HAST
from vidgraph.models.interface import END, PAD, Captions, Clips, Sizes
from vidgraph.models.settings import TextSettings

SIZES = Sizes(vocabulary=13, appearance=6, motion=4, regions=7, classes=3)
SMALL = ModelSettings(
    word_width=5,
    hidden_width=8,
    graph_width=6,
    attention_width=4,
    position_width=9,
    dropout=0.0,
    transformer_dropout=0.0,
)
# Name: the class, then its changes to `model` and to `graph`.
HAST_VARIANTS = {
    "knn-hast": (HAST, {}, {}),
    "hast-no-init": (HAST, {}, {"initial": None}),
    "hast-no-refine": (HAST, {}, {"refine": False}),
    "hast-no-hierarchy": (HAST, {"hierarchy": False}, {}),
}
GROUNDING = HAST_VARIANTS | {"zhou-gvd": (ZhouGVD, {}, {})}
VARIANTS = GROUNDING | {
    "temporal-attention": (TemporalAttention, {}, {}),
    "masked-transformer": (MaskedTransformer, {}, {}),
}


def build(variant, sizes=SIZES, model=SMALL, **graph):
    family, model_changes, graph_changes = VARIANTS[variant]
    recipe = Recipe(
        text=TextSettings(max_words=5),
        model=replace(model, **model_changes),
        graph=GraphSettings(**({"initial": "knn"} | graph_changes | graph)),
    )
    torch.manual_seed(0)
    return family(recipe, sizes)


def lively(model):
    """In double precision, with weights large enough that words and attention vary."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.5 * torch.randn_like(parameter))
    return model.double().eval()


def make_clips(rows=(3, 5, 1), frames=4, regions=3, p=2, sizes=SIZES, dtype=torch.float64):
    """Padded rows hold numbers too, so that reading one changes the result."""
    torch.manual_seed(1)
    shape = (len(rows), frames, regions)
    # Neighbours as a graph store has them: other nodes of frames that exist, then -1.
    draws = torch.rand(*shape, 3 * regions)
    draws[:, 0, :, :regions] = draws[:, -1, :, 2 * regions :] = -1
    draws[:, :, range(regions), range(regions, 2 * regions)] = -1
    best, neighbours = draws.topk(p, dim=3)
    return Clips(
        appearance=torch.randn(len(rows), max(rows) + 1, sizes.appearance, dtype=dtype),
        motion=torch.randn(len(rows), max(rows) + 1, sizes.motion, dtype=dtype),
        row_counts=torch.tensor(rows),
        regions=torch.randn(*shape, sizes.regions, dtype=dtype),
        region_mask=torch.ones(shape, dtype=torch.bool),
        boxes=torch.rand(*shape, 4, dtype=dtype),
        neighbours=neighbours.masked_fill(best < 0, -1),
    )


def with_masked_regions(clips):
    """Single regions of clip 0, one whole frame of clip 1, and all of clip 2."""
    mask = clips.region_mask.clone()
    mask[0, 0, 1] = mask[0, 2, 1:] = mask[1, 1] = mask[2] = False
    return replace(clips, region_mask=mask)


def with_isolated_nodes(clips):
    """Region 0 has no edges. In clip 1, region 1 is a neighbour of others but names none."""
    neighbours = clips.neighbours.clone()
    neighbours[neighbours % neighbours.shape[2] == 0] = -1
    neighbours[:, :, 0] = neighbours[1, :, 1] = -1
    return replace(clips, neighbours=neighbours)


CASES = {
    "plain": make_clips,
    "masked regions": lambda **options: with_masked_regions(make_clips(**options)),
    "isolated nodes": lambda **options: with_isolated_nodes(make_clips(**options)),
    "one frame": lambda **options: make_clips(rows=(2, 2, 2), frames=1, p=3, **options),
    "one region": lambda **options: make_clips(frames=1, regions=1, p=1, **options),
}


def make_captions(clips, owners=(1, 0, 1, 2), lengths=(5, 4, 4, 2), sizes=SIZES):
    torch.manual_seed(2)
    clip, lengths = torch.tensor(owners), torch.tensor(lengths)
    steps = torch.arange(int(lengths.max()) + 1)
    spoken = steps < lengths[:, None] - 1
    words = torch.randint(4, sizes.vocabulary, spoken.shape).masked_fill(~spoken, PAD)
    words[range(len(owners)), lengths - 1] = END
    annotated = spoken & (steps % 2 == 0)
    mask = clips.region_mask[clip][:, None]
    positive = (torch.rand(*spoken.shape, *mask.shape[2:]) < 0.4) & mask
    classes = torch.randint(1, max(sizes.classes, 1) + 1, spoken.shape)
    return Captions(
        clip, words, lengths, positive & annotated[..., None, None], classes * annotated
    )


def captions_of(sentences):
    """One caption for each clip, and the clip of each caption."""
    order = sorted(range(len(sentences)), key=lambda clip: -len(sentences[clip]))
    rows = [torch.tensor([*sentences[clip], END]) for clip in order]
    words = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
    return Captions(torch.tensor(order), words, torch.tensor([len(row) for row in rows])), order


def gradients(loss, model):
    names, parameters = zip(*model.named_parameters(), strict=True)
    found = torch.autograd.grad(loss, parameters, materialize_grads=True)
    return dict(zip(names, found, strict=True))
