"""The forecast's figures come from the components' specs."""

import shutil
from dataclasses import replace

import pytest

from tests.models.vlm.clips import clip_of
from tests.models.vlm.conftest import Tiny
from tests.tiny_models import VLMS, save_tiny
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.features.extractors import EXTRACTORS, Cost
from vidgraph.models.costs import ModelCost
from vidgraph.models.families import FAMILIES
from vidgraph.project.load import project_from
from vidgraph.settings.extractors import TokenSettings
from vidgraph.workflow.disk import estimate_disk
from vidgraph.workflow.sizes import model_cost, stage_cost, vlm_assumption

CLIPS = [Clip(split, split, split, (), 0, 2) for split in ("train", "val", "test")]


def disk(**values):
    values = {"preset": "demo", "papers": [], "sampling": {"frames": 6, "short_side": 90}} | values
    [dataset] = project_from(values, "config").datasets.values()
    return estimate_disk(Corpus(tuple(CLIPS), ""), None, dataset, words=100)


def test_the_disk_follows_the_specs_of_the_extractor_and_the_family(monkeypatch):
    cost = Cost(stored_bytes=1000, max_frames=5, training_clips=False)
    tokens = replace(EXTRACTORS["tokens"]["vlm"], cost=lambda _: cost)
    family = replace(FAMILIES["vlm"], cost=lambda *_: ModelCost(parameters=7))
    monkeypatch.setitem(EXTRACTORS["tokens"], "vlm", tokens)
    monkeypatch.setitem(FAMILIES, "vlm", family)
    sizes = disk(run=["vlm"], seeds=2)
    assert (sizes["features"], sizes["models"]) == (2 * 5 * 1000, 2 * 7 * 4)


def test_frame_windows_count_only_if_a_model_reads_motion():
    frames_alone = len(CLIPS) * 6 * (90 * 120) / 4  # A JPEG takes a quarter of a byte a pixel.
    assert disk(run=["vlm"])["frames"] == frames_alone < disk(run=["baseline"])["frames"]


def finetuning(model):
    values = {"preset": "finetune", "sampling": {"frames": 8}, "tokens": {"model": str(model)}}
    [dataset] = project_from(values, "config").datasets.values()
    return dataset


def test_qwen3_vl_4b_is_counted_at_its_own_size_before_it_is_downloaded():
    default, qwen = map(finetuning, [TokenSettings.model, "Qwen/Qwen3-VL-4B-Instruct"])
    corpus = Corpus(tuple(CLIPS[:1]), "")
    # 4 pairs of frames of 896 x 512 are 1,792 tokens, each 4 times 2,560 numbers of 2 bytes.
    stored = estimate_disk(corpus, None, qwen, 100)["features"]
    assert stored == pytest.approx(1792 * 4 * 2560 * 2, rel=0.03)
    assert estimate_disk(corpus, None, default, 100)["features"] == 8 * 64 * 960 * 2
    cost = model_cost(qwen.config, qwen.variants["vlm"].recipe, 0, 100)
    assert cost.encoding == pytest.approx(2 * 4.0 * 1914, rel=0.1)  # With its prompt's text.
    assert "910 x 512" in vlm_assumption(qwen.config) and not vlm_assumption(default.config)


@pytest.mark.parametrize("kind", VLMS)
def test_a_models_config_gives_the_bytes_that_its_tokens_take(kind, tmp_path, monkeypatch):
    tiny = Tiny(save_tiny(kind, tmp_path / "model"))
    stored = tiny.extractor.extract(clip_of(0, frames=4, size=(64, 48)))["features"].nbytes
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(tiny.folder, tmp_path / f"models--maker--{kind}" / "snapshots" / ("a" * 40))
    for model in (tiny.folder, f"maker/{kind}"):
        assert 4 * stage_cost(finetuning(model).config, "tokens", (64, 48)).stored_bytes == stored


def test_the_forecast_says_when_a_models_size_is_unknown():
    assert "size of maker/new is unknown" in vlm_assumption(finetuning("maker/new").config)
