"""A Thinking model's chat template ends in `<think>`. Its caption must not be a thought."""

from dataclasses import replace

import pytest

from tests.models.vlm.clips import from_pixels
from tests.models.vlm.conftest import CPU, Tiny
from tests.tiny_models import save_thinking
from vidgraph.models.card import ModelCard
from vidgraph.models.families import build_recipe
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.models.vlm.lora import Finetuned
from vidgraph.models.vlm.model import Pretrained
from vidgraph.models.vlm.sentences import Draft


@pytest.fixture(scope="module")
def thinking(tmp_path_factory):
    return Tiny(save_thinking("qwen3_vl", tmp_path_factory.mktemp("thinking")))


def prompt_of(model, tiny):
    return model.collate_clips(tiny.data.stores, ["clip0"], CPU)[0].ids.tolist()


def test_a_caption_follows_an_empty_thought_as_in_the_models_own_template(thinking):
    untrained = Pretrained(ModelCard(build_recipe({"family": "vlm-zero-shot"}), 0), thinking.folder)
    started = Finetuned.start_model(ModelCard(build_recipe({"family": "vlm"}), 0), thinking.data)
    opened = Finetuned(started.model_card, thinking.record)
    chat = from_pixels(thinking.processor, thinking.clips["clip0"], DEFAULT_PROMPT, "A Dog!")
    expected = thinking.processor.decode(chat.input_ids[0])
    assert expected.endswith("assistant\n<think>\n\n</think>\n\nA Dog!<|im_end|>")
    for model in (untrained, started, opened):
        ids = prompt_of(model, thinking) + model.text.answer("A Dog!")
        assert thinking.processor.decode(ids) == expected


def test_a_model_that_opens_a_thought_itself_is_asked_again_after_an_empty_one(tinies, monkeypatch):
    """MiMo-VL does that, and is a Qwen2.5-VL."""
    tiny = tinies["qwen2_5_vl"]
    model = Pretrained(ModelCard(build_recipe({"family": "vlm-zero-shot"}), 0), tiny.folder)
    asked = []

    def drafts(clips, *_):
        asked.extend(clips)
        closed = (model.text.decode(clip.ids.tolist()).endswith("</think>\n\n") for clip in clips)
        return [Draft("A dog." if one else "<think>\nOkay. Let me see.", 9, one) for one in closed]

    monkeypatch.setattr(model, "_drafts", drafts)
    clips = model.collate_clips(tiny.data.stores, ["clip0"], CPU)
    assert model.generate_captions(clips, model.recipe.decode) == ["A dog."]
    ids = asked[-1].ids[None]
    assert model.text.decode(ids[0].tolist()).endswith("assistant\n<think>\n\n</think>\n\n")
    chat = from_pixels(tiny.processor, tiny.clips["clip0"], DEFAULT_PROMPT)
    positions, _ = model.network.model.get_rope_index(
        ids,
        mm_token_type_ids=2 * (ids == model.placeholder),
        video_grid_thw=chat.video_grid_thw,
        second_per_grid_ts=chat.second_per_grid_ts,
    )
    assert asked[-1].positions.tolist() == positions[:, 0].tolist()


def test_an_adapter_that_learned_to_answer_inside_the_thought_is_still_asked_there(thinking):
    card = ModelCard(build_recipe({"family": "vlm"}), 0)
    model = Finetuned(replace(card, details={"limits": [1, 120]}), thinking.record)
    asked = from_pixels(thinking.processor, thinking.clips["clip0"], DEFAULT_PROMPT)
    assert prompt_of(model, thinking) == asked.input_ids[0].tolist()
