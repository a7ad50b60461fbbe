"""What HAST, its ablations and its baselines all promise."""

import itertools
from dataclasses import fields, replace

import pytest
import torch
from torch.testing import assert_close

from tests.models.hast import literal
from tests.models.hast.examples import (
    CASES,
    GROUNDING,
    SIZES,
    SMALL,
    VARIANTS,
    build,
    captions_of,
    gradients,
    lively,
    make_captions,
    make_clips,
)
from vidgraph.models.families import ModelSettings
from vidgraph.models.interface import END, Captions, Clips, Sizes
from vidgraph.models.settings import DecodeSettings

FAMILIES = ["knn-hast", "zhou-gvd", "temporal-attention", "masked-transformer"]


def one_clip(clips, clip):
    """Alone in a batch, without padded rows."""
    alone = Clips(*(getattr(clips, field.name)[clip : clip + 1] for field in fields(Clips)))
    rows = clips.row_counts[clip]
    return replace(alone, appearance=alone.appearance[:, :rows], motion=alone.motion[:, :rows])


def one_caption(captions, caption):
    steps = (slice(caption, caption + 1), slice(captions.lengths[caption]))
    return Captions(
        torch.tensor([0]),
        captions.words[steps],
        captions.lengths[steps[0]],
        captions.positive[steps],
        captions.word_classes[steps],
    )


@pytest.mark.parametrize("variant", FAMILIES)
def test_a_batch_equals_the_sum_of_its_captions_each_alone(variant):
    model, clips = lively(build(variant)), CASES["masked regions"]()
    captions = make_captions(clips)
    together = literal.total(model.losses(clips, captions))
    apart = sum(
        literal.total(model.losses(one_clip(clips, clip), one_caption(captions, caption)))
        for caption, clip in enumerate(captions.clip.tolist())
    )
    assert_close(together, apart)
    assert_close(gradients(together, model), gradients(apart, model))


@pytest.mark.parametrize("variant", GROUNDING)
def test_masked_regions_change_nothing(variant):
    model, clips = lively(build(variant)), CASES["masked regions"]()
    captions = make_captions(clips)
    counts = clips.region_mask[..., None]
    other = replace(clips, regions=clips.regions * counts, boxes=clips.boxes * counts)
    assert_close(model.losses(clips, captions), model.losses(other, captions))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("boxes", [True, False])
def test_every_weight_gets_a_gradient(variant, boxes):
    """DDP waits for each of them."""
    model, clips = build(variant).double(), make_clips()
    captions = make_captions(clips)
    if not boxes:
        captions = replace(captions, positive=None, word_classes=None)
    literal.total(model.losses(clips, captions)).backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize("variant", FAMILIES)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_mixed_precision_stays_near_full_precision(variant, case, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    model, clips = build(variant), CASES[case](dtype=torch.float32)
    captions = make_captions(clips)
    expected = literal.total(model.losses(clips, captions, teacher=0.999999))
    clips, captions = (
        replace(
            batch,
            **{
                field.name: getattr(batch, field.name).to(device)
                for field in fields(batch)
                if field.name not in ("row_counts", "lengths")
            },
        )
        for batch in (clips, captions)
    )
    with torch.autocast(device):
        loss = literal.total(model.to(device).losses(clips, captions, teacher=0.999999))
    loss.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=0.02)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("variant", FAMILIES)
def test_a_wide_beam_finds_the_likeliest_of_all_sentences(variant):
    model = lively(build(variant, replace(SIZES, vocabulary=6)))
    model.recipe = replace(model.recipe, text=replace(model.recipe.text, max_words=3))
    clips = CASES["masked regions"]()
    # With a length penalty, the shortest sentence does not always win.
    found = model.describe(clips, DecodeSettings(beam_size=12, length_penalty=1.0)).words
    sentences = [
        [*words, END][:3] for n in (1, 2, 3) for words in itertools.product((4, 5), repeat=n)
    ]

    def cost(clip, words):
        captions = Captions(torch.tensor([clip]), torch.tensor([words]), torch.tensor([len(words)]))
        return model.losses(clips, captions)["words"] / len(words)

    for clip, words in enumerate(found):
        assert [*words, END][:3] == min(sentences, key=lambda other: cost(clip, other))


@pytest.mark.parametrize("variant", GROUNDING)
@pytest.mark.parametrize("beam_size", [1, 3])
def test_each_written_word_has_the_boxes_that_reading_it_gives(variant, beam_size):
    model, clips = lively(build(variant)), CASES["masked regions"]()
    written = model.describe(clips, DecodeSettings(beam_size, length_penalty=1.0))
    captions, order = captions_of(written.words)
    read = model.ground(clips, captions)
    assert max(map(len, written.words)) > 1
    for caption, clip in enumerate(order):
        count = len(written.words[clip])
        assert_close(written.best_regions[clip, :count], read.best_regions[caption, :count])
        assert_close(written.frame_attention[clip, :count], read.frame_attention[caption, :count])


@pytest.mark.parametrize("variant", ["knn-hast", "masked-transformer"])
def test_without_a_teacher_the_model_reads_its_own_words(variant):
    model, clips = lively(build(variant)), make_clips(rows=(3,))

    def loss(words, teacher=1.0):
        captions = Captions(torch.tensor([0]), torch.tensor([words]), torch.tensor([len(words)]))
        return model.losses(clips, captions, teacher)["words"]

    own, expected, true_words = [], 0, [4, 5, 6, END]
    for word in true_words:
        expected += loss([*own, word]) - (loss(own) if own else 0)
        own.append(min(range(SIZES.vocabulary), key=lambda other: loss([*own, other])))
    assert own[:-1] != true_words[:-1]
    assert_close(loss(true_words, teacher=0.0), expected)


@pytest.mark.parametrize("variant", ["temporal-attention", "masked-transformer"])
def test_temporal_baselines_need_no_regions_and_take_an_odd_width(variant):
    model = build(variant, replace(SIZES, regions=0), replace(SMALL, hidden_width=7)).double()
    clips = make_clips()
    clips = Clips(clips.appearance, clips.motion, clips.row_counts)
    description = model.eval().describe(clips, DecodeSettings(beam_size=2))
    assert all(description.words) and len(description.words) == 3
    assert description.best_regions is None and not model.grounds


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_training_step_runs_at_the_papers_sizes(variant):
    sizes = Sizes(vocabulary=4905, appearance=2048, motion=1024, regions=2048, classes=431)
    model = build(variant, sizes, ModelSettings(word_width=512, dropout=0.5))
    clips = make_clips((4,), frames=10, regions=100, p=10, sizes=sizes, dtype=torch.float32)
    captions = make_captions(clips, owners=(0,), lengths=(2,), sizes=sizes)
    literal.total(model.losses(clips, captions)).backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    torch.optim.SGD(model.parameters(), lr=5e-4).step()
    assert 0 < norm < torch.inf


@pytest.mark.slow
def test_the_parts_worth_compiling_trace_whole_and_change_no_gradient():
    model, clips = lively(build("knn-hast")), make_clips()
    captions = make_captions(clips, owners=(0, 1, 2), lengths=(3, 3, 3))
    expected = gradients(literal.total(model.losses(clips, captions)), model)
    (part,) = model.worth_compiling()
    part.compile(dynamic=True, fullgraph=True, backend="aot_eager")
    assert_close(gradients(literal.total(model.losses(clips, captions)), model), expected)
