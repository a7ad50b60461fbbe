"""SmolVLM2 in plain torch, against transformers."""

import json
import logging
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, AutoProcessor

from tests.models.vlm.clips import clip_of, from_pixels
from tests.tiny_models import save_tiny
from tests.video.numbered import encode, ffmpeg
from vidgraph.bundle import PACKAGE
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends.smolvlm import SmolVLMBackend
from vidgraph.errors import VidgraphError
from vidgraph.features.vlm.frames import choose_frames, encode_frames
from vidgraph.models.smolvlm import captioner, language, vision
from vidgraph.models.smolvlm.captioner import SmolVLM
from vidgraph.models.smolvlm.config import load_config
from vidgraph.models.smolvlm.processor import chat_template, prepare_frame
from vidgraph.models.vlm import DEFAULT_PROMPT, sentences
from vidgraph.weights import hub
from vidgraph.weights.int8 import Int8Linear, has_int8

ASKED = "Describe <image>it, in 12 words."


def trained_in_bfloat16(model):
    """Give every norm and bias a value of its own, and round as the published weights are."""
    for weight in model.parameters():
        noise = 0.1 * torch.randn_like(weight) if weight.dim() == 1 else 0
        weight.data = (weight.data + noise).bfloat16().float()
    return model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    return save_tiny("smolvlm", folder, trained_in_bfloat16, max_shard_size="60KB")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sentences, "SENTENCE_TOKENS", 6)
    monkeypatch.setattr(sentences, "FREE_TOKENS", 14)


def edited(folder, copy, file, change):
    shutil.copytree(folder, copy)
    settings = json.loads((copy / file).read_bytes())
    change(settings)
    (copy / file).write_text(json.dumps(settings))
    return copy


@pytest.mark.parametrize("size", [(64, 48), (37, 91), (80, 80), (32, 32), (300, 2)])
def test_pixels_and_prompt_are_the_processors(folder, tmp_path, size):
    def enlarging(settings):
        settings["video_processor"] |= {"size": {"longest_edge": 80}, "image_std": [0.2, 0.3, 0.4]}

    copy = edited(folder, tmp_path / "copy", "processor_config.json", enlarging)
    processor, config = AutoProcessor.from_pretrained(copy), load_config(copy)
    clip = clip_of(0, frames=3, size=size, seconds=4000.0)
    wanted, shown = from_pixels(processor, clip, "", seconds=4000.0), choose_frames(clip, 3)
    pixels = [prepare_frame(frame, config.video) for frame in torch.from_numpy(shown.pixels)]
    assert torch.equal(torch.cat(pixels), wanted["pixel_values"][0])
    template = chat_template(shown, config.image_seq_len)
    assert template == processor.decode(wanted["input_ids"][0])


@pytest.mark.parametrize(
    ("int8", "bfloat16", "tolerance"), [(False, True, 2e-5), (True, False, 0.5), (True, True, 0.5)]
)
def test_the_logits_of_every_step_are_transformers(folder, monkeypatch, int8, bfloat16, tolerance):
    if int8 and not has_int8():
        pytest.skip("int8 needs an x86 CPU with AVX2")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    monkeypatch.setattr(captioner, "to_float16", lambda features, _: features)
    monkeypatch.setattr(language, "SPARE_TOKENS", 3)  # So that the caches have to grow.
    model, steps = SmolVLM(folder, "tiny", int8), defaultdict(list)
    read = model.language.read

    def noting(states, caches):
        logits = read(states, caches)
        for cache, row in zip(caches, logits, strict=True):
            steps[cache[0]].append(row.clone())
        return logits

    monkeypatch.setattr(model.language, "read", noting)
    clips = [clip_of(0, frames=2), clip_of(1, frames=4)]
    model.generate([model.extract(clip) for clip in clips], "Describe it.")

    plain = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    processor, banned = AutoProcessor.from_pretrained(folder), torch.tensor([*model.text.control])
    for clip, ours in zip(clips, map(torch.stack, steps.values()), strict=True):
        said = ours.index_fill(1, banned, -torch.inf).argmax(dim=1)
        inputs = from_pixels(processor, clip, "Describe it.")
        output = plain(inputs["input_ids"], pixel_values=inputs["pixel_values"], use_cache=True)
        for logits, token in zip(ours, said, strict=True):
            torch.testing.assert_close(logits, output.logits[0, -1].float(), atol=tolerance, rtol=0)
            output = plain(token.view(1, 1), cache=output.cache, use_cache=True)


def test_attention_in_bfloat16_is_torchs_but_for_rounding():
    query, key, value = torch.randn(3, 4, 50, 24, generator=torch.Generator().manual_seed(0))
    wanted = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    error = vision._attend_in_bfloat16(query, key, value) - wanted
    assert error.norm() < 0.02 * wanted.norm()


@pytest.mark.parametrize("prompt", [DEFAULT_PROMPT, ASKED])
def test_captions_and_keys_are_those_of_the_transformers_path(
    folder, tmp_path, monkeypatch, prompt
):
    monkeypatch.setattr(captioner, "BATCH_TOKENS", 300)
    encode(video := tmp_path / "clip.mp4", frames=100)

    def said():
        own = VideoCaptioner(folder, "cpu", prompt=prompt, window=0.5, mixed_precision=False)
        return own.caption(video), own.result_key(None)

    ours = said()
    monkeypatch.setattr(SmolVLMBackend, "native", None)
    assert ours == said() and len(ours[0]) > 3


@pytest.mark.skipif(not has_int8(), reason="int8 needs an x86 CPU with AVX2")
@pytest.mark.parametrize("mixed", [True, False])
def test_a_cpu_uses_int8_unless_told_not_to(folder, mixed):
    model = VideoCaptioner(folder, "cpu", mixed_precision=mixed).backend.route.native
    layers = model.language.head, model.tower.project
    assert [isinstance(layer, Int8Linear) for layer in layers] == [mixed, mixed]


def test_an_answer_ends_with_its_end_token_or_after_its_sentence(folder, monkeypatch):
    monkeypatch.setattr(sentences, "SENTENCE_TOKENS", 40)
    model, batches = SmolVLM(folder, "tiny", int8=False), []
    scripts = [model.text.answer("Hi"), model.text.answer("A Dog! Two CATS. More")]
    rows = {}

    def scripted(states, caches):
        """Likes the end best at first, when it is banned, and a control token always."""
        batches.append(len(caches))
        logits = torch.zeros(len(caches), model.config.text_config.vocab_size)
        for row, cache in zip(logits, caches, strict=True):
            if id(cache) not in rows:
                rows[id(cache)], row[model.text.end] = iter(scripts[len(rows)]), 2
            row[next(rows[id(cache)])], row[model.config.image_token_id] = 1, 3
        return logits

    monkeypatch.setattr(model.language, "read", scripted)
    clips = [model.extract(clip_of(0))] * 2
    assert model.caption(clips, DEFAULT_PROMPT) == ["Hi", "A Dog!"]
    assert sum(batches) == len(scripts[0]) + len(model.text.answer("A Dog! Two")) - 1


def test_a_frame_that_repeats_the_last_is_encoded_once():
    encoded = []
    frames = torch.tensor([[1], [1], [2], [2], [1]])
    tokens = encode_frames(lambda frame: encoded.append(frame) or 10 * frame, frames)
    assert tokens.tolist() == [10, 10, 20, 20, 10] and len(encoded) == 3


def test_a_setting_that_is_not_implemented_goes_to_transformers(folder, tmp_path, caplog):
    caplog.set_level(logging.INFO, "vidgraph")
    copy = edited(
        folder, tmp_path / "c", "config.json", lambda c: c["text_config"].update(hidden_act="relu")
    )
    encode(video := tmp_path / "clip.mp4", frames=3)
    assert VideoCaptioner(copy, "cpu").caption(video)
    assert "runs in transformers" in caplog.text and "text_config.hidden_act" in caplog.text


@pytest.mark.parametrize(
    ("damage", "words"),
    [("truncated", "damaged"), ("missing", "1 missing"), ("misshapen", "of another shape")],
)
def test_damaged_weights_are_refused(folder, tmp_path, damage, words):
    file = max(shutil.copytree(folder, tmp_path / "copy").glob("*.safetensors"))
    (name, weight), *others = ((name, one.clone()) for name, one in load_file(file).items())
    save_file(dict(others) | ({name: weight[1:]} if damage == "misshapen" else {}), file)
    if damage == "truncated":
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(VidgraphError, match=words):
        VideoCaptioner(file.parent, "cpu")


@pytest.mark.slow
def test_captioning_imports_neither_transformers_nor_the_compiler(folder, tmp_path):
    encode(video := tmp_path / "clip.mp4", frames=3)
    # A frozen clip is captioned with a hint.
    ffmpeg("-lavfi", "smptebars=s=160x120:d=3:r=5", frozen := tmp_path / "frozen.mp4")
    script = f"""
import sys
from vidgraph.cli.main import main
assert main(["caption", "{video}", "{frozen}", "--model", "{folder}", "--device", "cpu"]) == 0
assert not {{"transformers", "torchvision", "torch._dynamo", "sympy"}} & sys.modules.keys()
"""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_the_published_tokenizer_file_gives_transformers_tokens():
    name = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    if not isinstance(found := hub.hub.try_to_load_from_cache(name, "tokenizer.json"), str):
        pytest.skip(f"{name} is not downloaded")
    ours = captioner._load_tokenizer(Path(found).parent)
    theirs = AutoProcessor.from_pretrained(Path(found).parent).tokenizer.backend_tokenizer
    text = chat_template(choose_frames(clip_of(0), 4), 2) + "In  12 words,\n\n 3.5 猫 l'été  7!"
    assert ours.encode(text).ids == theirs.encode(text).ids
    added = (
        {n: t.special for n, t in one.get_added_tokens_decoder().items()} for one in (ours, theirs)
    )
    assert next(added) == next(added)
