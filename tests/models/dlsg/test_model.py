import pytest
import torch

from tests.models.dlsg import literal
from tests.models.dlsg.tiny import (
    assert_same_gradients,
    take,
    tiny_captions,
    tiny_clips,
    tiny_model,
)
from vidgraph.models.dlsg.packed import recur
from vidgraph.models.interface import END, START
from vidgraph.models.settings import DecodeSettings

ABLATIONS = {
    "baseline": {"conditional_graph": False, "latent_aggregation": False},
    "cgo-only": {"latent_aggregation": False},
    "lpa-only": {"conditional_graph": False},
    "lsg": {},
    "lsg-k1": {"visual_words": 1},
    "lsg-k12": {"visual_words": 12},
    "lsg of 0.2": {
        "normalise_regions": False,
        "scale_aggregation": True,
        "standardise_features": False,
    },
}


@pytest.mark.parametrize("row_counts", [(4, 1, 3), (4, 4, 4)])
@pytest.mark.parametrize("variant", ABLATIONS)
def test_loss_and_gradients_equal_the_literal_equations(variant, row_counts):
    model, captions = tiny_model(model=ABLATIONS[variant]), tiny_captions()
    clips = tiny_clips(row_counts, regions=model.recipe.model.conditional_graph)
    expected = literal.caption_loss(literal.generate(model, clips, captions))
    assert_same_gradients(model.losses(clips, captions)["words"], expected, model)


@pytest.mark.parametrize(("teacher", "seed"), [(0.0, 0), (0.5, 1), (0.5, 2), (0.3, 4)])
def test_scheduled_sampling_reads_the_models_own_words_where_the_coins_say(teacher, seed):
    model, clips, captions = tiny_model(), tiny_clips(), tiny_captions()
    torch.manual_seed(seed)
    own_steps = [step for step, coin in enumerate(torch.rand(5), start=1) if coin >= teacher]
    assert own_steps
    expected = literal.caption_loss(literal.generate(model, clips, captions, own_steps))
    torch.manual_seed(seed)
    assert_same_gradients(model.losses(clips, captions, teacher)["words"], expected, model)


def test_the_recurrences_gradient_equals_finite_differences():
    torch.manual_seed(0)
    shapes = [(6, 8), (3, 2), (3, 2), (8, 2)]
    values = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda x, h, c, w: recur(x, [3, 2, 1], h, c, w), values)


@pytest.mark.parametrize("variant", ["cgo-only", "lsg"])
@torch.no_grad()
def test_greedy_decoding_follows_the_literal_decoder(variant):
    model, clips = tiny_model(model=ABLATIONS[variant]).eval(), tiny_clips()
    for clip, words in enumerate(model.describe(clips, DecodeSettings(beam_size=1)).words):
        visual, _ = literal.visual_words(model, clips, clip)
        chances, _ = literal.decode(model.decoder, visual, [START, *words])
        chances[:, [0, 1, 3]] = chances[0, END] = 0
        assert chances.argmax(dim=1).tolist()[:6] == [*words, END][:6]


@pytest.mark.parametrize("variant", ["cgo-only", "lsg"])
@torch.no_grad()
def test_a_clips_beams_do_not_depend_on_its_batch_mates(variant):
    model, clips = tiny_model(model=ABLATIONS[variant]).eval(), tiny_clips()
    decode = DecodeSettings(beam_size=4, length_penalty=1.0)
    alone = [model.describe(take(clips, [clip]), decode).words[0] for clip in range(3)]
    assert len({tuple(words) for words in alone}) > 1
    assert model.describe(clips, decode).words == alone


@torch.no_grad()
def test_insights_are_the_weights_of_equation_4():
    model, clips = tiny_model().eval(), tiny_clips()
    insights = model.describe(clips, DecodeSettings(), explain=True).insights
    for clip, rows in enumerate(clips.row_counts):
        _, weights = literal.visual_words(model, clips, clip)
        for name, expected in zip(("object_words", "motion_words"), weights, strict=True):
            torch.testing.assert_close(insights[name][clip, :, :rows], expected)
            assert not insights[name][clip, :, rows:].any()
    assert not model.describe(clips, DecodeSettings()).insights
