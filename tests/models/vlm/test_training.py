"""Fine-tuning in the one loop, and the folder that it leaves."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForImageTextToText

from tests.captioning.scripted import predict
from tests.models.vlm.clips import from_pixels
from tests.models.vlm.conftest import CPU, SAID
from tests.training.test_loop import die, interrupt, same_files
from vidgraph.corpus.types import Caption
from vidgraph.errors import VidgraphError
from vidgraph.models.assemble import assemble
from vidgraph.models.card import ADAPTER_FILE, ExtractionRecipe, History, ModelCard
from vidgraph.models.families import build_recipe
from vidgraph.models.inference import TrainedModel
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.project.variants import papers
from vidgraph.settings.config import ComputeSettings, Machine
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.fields import merge
from vidgraph.training.fit import Saving, fit
from vidgraph.training.self_critical import CiderReward
from vidgraph.weights.files import load_weights

SHORT = {"epochs": 3, "min_steps": 0, "learning_rate": 0.02, "keep_start": False}
LEARNS = SHORT | {"epochs": 40, "validate_every": 99}
SCST = {"objective": "self-critical", "options": {"samples": 3}}
EXTRACTION = ExtractionRecipe(SamplingSettings(4), MotionRun(1, 1, 16), 0)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "vidgraph")
    monkeypatch.setattr("vidgraph.models.vlm.lora.SENTENCE_TOKENS", 4)  # Noise never ends.


def tune(name, data, train, seconds=300, mixed=False, **model):
    """With the recipe of `vlm`, but for `train` and `model`."""
    own = {"train": train, "model": {"lora_layers": "all"} | model}
    recipe = build_recipe(merge(papers()["video_lm"].recipe, own))
    machine = Machine("cpu", compute=ComputeSettings(mixed_precision=mixed))
    saving, trained = Saving(Path("checkpoints", name), "key", seconds), Path("trained", name)
    fit(ModelCard(recipe, 0), 0, data, saving, machine, trained)
    assemble(trained, recipe, EXTRACTION, data.networks, None, Path(name))
    return Path(name)


def test_it_learns_captions_as_typed_and_plain_peft_says_the_same(tiny):
    folder = tune("model", tiny.data, LEARNS)

    ours = TrainedModel.load(folder, CPU, mixed_precision=False).describe(
        tiny.data.corpus.split("train")[:2], tiny.data
    )
    assert tuple(one.caption for one in ours.values()) == SAID
    config = json.loads((folder / "adapter_config.json").read_text())
    base = AutoModelForImageTextToText.from_pretrained(config["base_model_name_or_path"])
    for plain in (
        PeftModel.from_pretrained(base, folder),
        AutoModelForImageTextToText.from_pretrained(folder),
    ):
        for clip, said in ours.items():
            inputs = from_pixels(tiny.processor, tiny.clips[clip], DEFAULT_PROMPT)
            ids = plain.generate(
                **inputs, do_sample=False, repetition_penalty=1.0, max_new_tokens=40
            )
            answer = ids[0, inputs["input_ids"].shape[1] :]
            assert tiny.processor.decode(answer, skip_special_tokens=True).strip() == said.caption
    assert [file.name for file in folder.rglob("*.safetensors")] == [ADAPTER_FILE]
    assert all("lora_" in name for name in load_weights(folder, ADAPTER_FILE))


@pytest.mark.parametrize("objective", [{"keep_start": True}, SCST], ids=["likelihood", "scst"])
def test_a_killed_training_resumes_to_the_same_weights(smol, monkeypatch, caplog, objective):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 4, die)
        tune("broken", smol.data, SHORT | objective, seconds=0, mixed=True)
    PeftModel.from_pretrained(smol.whole(), "checkpoints/broken")
    tune("broken", smol.data, SHORT | objective, mixed=True)
    tune("whole", smol.data, SHORT | objective, mixed=True)
    assert same_files(Path("trained/broken"), Path("trained/whole"))
    assert "resumed at step 4" in caplog.text


def test_accumulation_changes_no_update(tiny):
    one, two = (tune(f"in{n}", tiny.data, SHORT | {"accumulate": n, "epochs": 1}) for n in (1, 2))
    weights = [load_weights(folder, ADAPTER_FILE) for folder in (one, two)]
    torch.testing.assert_close(*weights, rtol=0, atol=2e-3)


def test_a_training_that_does_harm_keeps_the_model_as_it_started(smol, caplog):
    good = tune("good", smol.data, LEARNS)
    wrong = [
        replace(clip, captions=(Caption("Frame from"),)) if clip.split == "train" else clip
        for clip in smol.data.corpus.clips
    ]
    data = smol.data._replace(corpus=replace(smol.data.corpus, clips=tuple(wrong)))
    start = {"start_from": str(good), "keep_start": True, "validate_every": 99, "epochs": 6}

    kept = tune("kept", data, SHORT | start)

    history = History.load(kept)
    assert history.best_epoch == 0 and history.start_cider > history.epochs[-1].cider
    assert (kept / ADAPTER_FILE).read_bytes() == (good / ADAPTER_FILE).read_bytes()
    assert "worse on validation" in caplog.text
    with pytest.raises(VidgraphError, match="good is no adapter .* `lora_` settings"):
        tune("other", data, SHORT | start, lora_rank=2)


@pytest.mark.slow
@pytest.mark.slow
def test_self_critical_training_raises_the_reward(smol, monkeypatch):
    """A random model never draws a reference, so the reward here is the share of letters."""

    def letters(_, clip, caption):
        return sum(c.isascii() and c.isalpha() for c in caption) / max(len(caption), 1)

    monkeypatch.setattr(CiderReward, "__call__", letters)
    more = {"epochs": 8, "anneal": False, "validate_every": 99, "options": {"samples": 16}}
    tuned = tune("scst", smol.data, SHORT | SCST | more, mixed=True)
    rewards = [epoch.losses["reward"] for epoch in History.load(tuned).epochs]
    assert rewards[-1] > rewards[0] + 15, rewards


def test_the_untrained_model_needs_no_training_split_and_a_changed_base_is_refused(
    smol, monkeypatch
):
    monkeypatch.setattr("vidgraph.models.vlm.sentences.SENTENCE_TOKENS", 4)
    recipe = build_recipe({"family": "vlm-zero-shot"})
    assemble(None, recipe, EXTRACTION, smol.data.networks, None, Path("model"))
    corpus = replace(smol.data.corpus, clips=tuple(smol.data.corpus.split("test")))
    said = predict(Path("model"), smol.data._replace(corpus=corpus), explain=True)
    assert (list(said["val"]), list(said["test"])) == ([], ["clip8", "clip9"])

    other = {"tokens": replace(smol.record, digest="0" * 16)}
    assemble(None, recipe, EXTRACTION, other, None, Path("other"))
    with pytest.raises(VidgraphError, match="is missing from .* or has changed"):
        TrainedModel.load(Path("other"), CPU)
