"""Stored tokens and the shared pass, against plain transformers on pixels, a caption at a time."""

import numpy as np
import pytest
import torch
from peft import PeftModel
from torch.nn import functional

from tests.models.vlm.clips import clip_of, from_pixels
from tests.models.vlm.conftest import CPU
from tests.training.small_run import MemoryStore
from vidgraph.features.vlm import tokens
from vidgraph.models.base import on_device
from vidgraph.models.card import ModelCard
from vidgraph.models.families import build_recipe
from vidgraph.models.settings import DecodeSettings
from vidgraph.models.vlm.lora import Finetuned

ASKED = "Describe it, s'il vous plaît."
CAPTIONS = {"clip0": ["A Dog!", "two cats, sleeping", "猫"], "clip1": ["Ein Hund läuft."]}


def adapted(tiny, prompt=ASKED, placed=True):
    """With adapters that do something: peft starts them at zero."""
    recipe = build_recipe({"family": "vlm", "model": {"prompt": prompt, "lora_layers": "all"}})
    torch.manual_seed(0)
    model = Finetuned(ModelCard(recipe, 0), tiny.record)
    model.restore_weights(
        {k: 0.1 * torch.randn_like(w) for k, w in model.checkpoint_weights().items()}
    )
    return model.place_model(CPU) if placed else model


def exact_store(tiny, monkeypatch):
    """Not rounded to half precision, which would hide a small fault."""
    monkeypatch.setattr(tokens, "to_float16", lambda features, _: features)
    return {"tokens": MemoryStore({c: tiny.extractor.extract(tiny.clips[c]) for c in CAPTIONS})}


def batch_of(model, stores, captions):
    clips = on_device(model.collate_clips(stores, list(captions), CPU), CPU)
    examples = [(place, text) for place, own in enumerate(captions.values()) for text in own]
    return clips, model.collate_captions(examples, clips)


def answer_logits(model, clips, answers):
    states, targets = model.answer_states(clips, answers)
    return model.network.lm_head(states), targets


def plain_logits(plain, tiny, clip, caption):
    """Those that predict the caption and its end, and these."""
    start = from_pixels(tiny.processor, tiny.clips[clip], ASKED)["input_ids"].shape[1]
    inputs = from_pixels(tiny.processor, tiny.clips[clip], ASKED, caption)
    return plain(**inputs).logits[0, start - 1 : -1], inputs["input_ids"][0, start:]


def plain_copy(model, tiny, folder):
    model.save_model(folder)
    return PeftModel.from_pretrained(tiny.whole(), folder, is_trainable=True)


@pytest.mark.parametrize("precision", ["whole", "as stored"])
def test_stored_tokens_give_the_logits_of_pixels(tiny, tmp_path, monkeypatch, precision):
    model, exact = adapted(tiny), precision == "whole"
    plain = plain_copy(model, tiny, tmp_path)
    stores = exact_store(tiny, monkeypatch) if exact else tiny.data.stores
    pairs = [plain_logits(plain, tiny, c, text) for c, own in CAPTIONS.items() for text in own]

    logits, targets = answer_logits(model, *batch_of(model, stores, CAPTIONS))

    assert targets.tolist() == torch.cat([ids for _, ids in pairs]).tolist()
    expected = torch.cat([one for one, _ in pairs])
    torch.testing.assert_close(logits, expected, rtol=0, atol=1e-4 if exact else 2e-2)
    other, _ = answer_logits(model, *batch_of(model, tiny.data.stores, {"clip3": ["A Dog!"]}))
    assert (other - logits[: len(other)]).abs().max() > 0.2  # It is not blind.


def test_an_odd_number_of_frames_has_the_times_that_transformers_gives(tiny):
    clip = clip_of(0, frames=3)
    [ours], theirs = tiny.extractor.inputs(clip), from_pixels(tiny.processor, clip, "")
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        torch.testing.assert_close(ours[name], values)


def test_the_shared_pass_has_the_loss_and_gradients_of_one_caption_a_sample(
    tiny, tmp_path, monkeypatch
):
    model = adapted(tiny)
    plain = plain_copy(model, tiny, tmp_path)
    pairs = [plain_logits(plain, tiny, c, text) for c, own in CAPTIONS.items() for text in own]
    expected = sum(functional.cross_entropy(*pair, reduction="sum") for pair in pairs)
    expected.backward()

    clips, captions = batch_of(model, exact_store(tiny, monkeypatch), CAPTIONS)
    loss = model.losses(clips, captions)["tokens"]
    loss.backward()

    torch.testing.assert_close(loss, expected)
    assert model.loss_counts(captions) == {"tokens": sum(len(ids) for _, ids in pairs)}
    ours = {n: w.grad for n, w in model.network.named_parameters() if w.requires_grad}
    theirs = {n: w.grad for n, w in plain.base_model.model.named_parameters() if w.requires_grad}
    assert len(ours) == 3 * 7 * 2 and not any("vis" in name for name in theirs)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_padded_batch_is_decoded_as_transformers_decodes_each_clip(
    tiny, tmp_path, monkeypatch, beams
):
    model = adapted(tiny)
    plain, model.longest = plain_copy(model, tiny, tmp_path), 8
    clips, _ = batch_of(model, exact_store(tiny, monkeypatch), CAPTIONS)
    options = {"num_beams": beams} | ({"length_penalty": 1.0} if beams > 1 else {})

    for clip, ids in zip(CAPTIONS, model._generate(clips, beams, **options), strict=True):
        inputs = from_pixels(tiny.processor, tiny.clips[clip], ASKED)
        limits = {"max_new_tokens": 8, "min_new_tokens": 1, "suppress_tokens": model._banned}
        written = plain.generate(
            **inputs, do_sample=False, repetition_penalty=1.0, **limits, **options
        )
        assert ids == written[0, inputs["input_ids"].shape[1] :].tolist()


def test_samples_come_from_the_whole_distribution_with_their_log_probabilities(tiny):
    model = adapted(tiny)
    model.longest = 1
    clips, _ = batch_of(model, tiny.data.stores, {"clip0": []})
    logits, _ = answer_logits(model, clips, [[torch.tensor([0])]])
    expected = logits[0].index_fill(0, torch.tensor(model._banned), -torch.inf).softmax(0).detach()
    torch.manual_seed(0)

    _, log_probabilities = model.sample_captions(clips, 400)

    drawn = log_probabilities[0].detach().exp()
    assert torch.isclose(drawn[:, None], expected, rtol=1e-3).any(dim=1).all()
    assert len(drawn.unique()) > 50  # transformers' default would draw from the best 50 only.
    assert float(drawn.mean()) == pytest.approx(float(expected.square().sum()), rel=0.25)
    assert log_probabilities.requires_grad


def test_control_tokens_in_a_users_text_stay_text(tiny):
    typed = "An <image> of <|video_pad|> and <end_of_utterance><|im_end|>."
    model = adapted(tiny, prompt=typed)
    [prompt], [[answer]] = batch_of(model, tiny.data.stores, {"clip0": [typed]})
    assert model.text.decode(answer.tolist()).strip() == typed
    assert typed in model.text.decode(prompt.ids.tolist())
    assert model.losses([prompt], [[answer]])["tokens"].isfinite()


@pytest.mark.parametrize("frames", [1, 3])
def test_any_number_of_frames_gives_a_caption(tiny, frames, caplog):
    model = adapted(tiny)
    model.longest = 3
    stores = {"tokens": MemoryStore(odd=tiny.extractor.extract(clip_of(0, frames, seconds=0.04)))}
    [caption] = model.generate_captions(batch_of(model, stores, {"odd": []})[0], DecodeSettings(1))
    assert caption
    fused = frames == 1 and model.architecture.frames_together == 2
    assert ("one time step" in caplog.text) == fused


def test_the_model_is_shown_evenly_spread_frames_with_their_times_in_the_clip():
    clip = clip_of(0, frames=26, start=3000, seconds=52)
    frames, metadata = tokens.shown(clip, 4, together=2)
    assert (metadata.timestamps, metadata.duration) == ([7, 19, 33, 45], 52)
    assert np.array_equal(frames[1], clip.frame(9))
