import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats

from tests.models.own_class import write_own_class
from tests.training.small_run import HAST, WORD_FAMILIES, small_data, train
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.importance.compare import compare
from vidgraph.importance.measure import Measured, mean_cosine, measure
from vidgraph.importance.record import Importance
from vidgraph.importance.sample import Sample
from vidgraph.metrics.cider import quick_cider
from vidgraph.models.base import TextCaptioner
from vidgraph.models.data import Data, InMemory
from vidgraph.models.inference import TrainedModel
from vidgraph.models.settings import BaseRecipe
from vidgraph.settings.config import Machine
from vidgraph.workflow.stages import importance

CPU, VIDEOS = torch.device("cpu"), 40


class Namer(TextCaptioner):
    """Says the number in a clip's first appearance feature, and reads motion for nothing.

    A caption costs 1 if it is what the model says, and `wrong` if not.
    """

    wrong = 3.0

    def collate_clips(self, stores, ids, device):
        assert all(stores["motion"].shape(c, "features")[0] == 2 + int(c) % 3 for c in ids)
        return [f"this is number {stores['appearance'].read(c, 'features')[0, 0]}" for c in ids]

    def collate_captions(self, examples, clips):
        return examples

    def losses(self, clips, captions, teacher=1.0):
        costs = [1.0 if clips[place] == text else self.wrong for place, text in captions]
        return {"other": torch.tensor(99.0), "sentences": torch.tensor(costs).sum()}

    def loss_counts(self, captions):
        return {"sentences": len(captions), "other": 1}

    def generate_captions(self, clips, decode):
        return clips


class Cramped(Namer):
    """Has memory for two clips, and for one caption of them."""

    def split_captions(self, captions):
        return [[one] for one in captions]

    def losses(self, clips, captions, teacher=1.0):
        if len(clips) > 2 or len(captions) > 1:
            raise MemoryError
        return super().losses(clips, captions)

    def generate_captions(self, clips, decode):
        if len(clips) > 2:
            raise MemoryError
        return clips


def measured_namer(wrong=3.0, kind=Namer, videos=VIDEOS):
    """Only an even clip's last time step still holds its number."""
    captions = [(Caption(f"this is number {n}"),) * 2 for n in range(VIDEOS)]
    clips = [Clip(str(n), str(n % videos), "val", own) for n, own in enumerate(captions)]
    steps = {str(n): np.full((2 + n % 3, 1), n) for n in range(VIDEOS)}
    for odd in range(1, VIDEOS, 2):
        steps[str(odd)][-1] = 1000
    store = InMemory({clip: {"features": own} for clip, own in steps.items()})
    data = Data(Corpus(tuple(clips), ""), {"appearance": store, "motion": store})
    namer, sample = kind(BaseRecipe()), Sample(data.corpus, 256)
    namer.wrong = wrong
    measured = measure(TrainedModel(namer, ("appearance", "motion"), CPU), data, sample)
    return compare("namer", [measured], sample, 200)


def test_a_model_loses_by_the_input_that_it_uses_and_not_by_the_one_it_ignores():
    found = measured_namer()
    # Each order of n-gram has one that is the clip's own. The rest are in every clip, and weigh 0.
    assert found.intact == {"loss": [pytest.approx(1)], "CIDEr": [pytest.approx(1000)]}
    changes = {(d.against, d.metric): d.value for d in found.changes}
    assert changes == pytest.approx(
        {("appearance", "loss"): 2, ("appearance", "CIDEr"): -1000}
        | {("motion", "loss"): 0, ("motion", "CIDEr"): 0}
        | {("time reversed", "loss"): 1, ("time reversed", "CIDEr"): -500}
    )
    unused, half = found.change("motion", "loss"), found.change("time reversed", "loss")
    assert (unused.low, unused.high, unused.p) == (0, 0, 1)
    assert 0.5 < half.low < 0.8 and 1.2 < half.high < 1.5  # 1 ± 2.1 / √40


def test_a_model_that_is_short_of_memory_gets_the_same_figures():
    cramped, roomy = (measured_namer(kind=kind, videos=4) for kind in (Cramped, Namer))
    assert cramped.intact == {"loss": [pytest.approx(1)], "CIDEr": [pytest.approx(1000)]}
    assert [d.value for d in cramped.changes] == pytest.approx([d.value for d in roomy.changes])


def test_an_infinite_loss_leaves_the_cider():
    found = measured_namer(wrong=math.inf)
    assert set(found.intact) == {d.metric for d in found.changes} == {"CIDEr"}


def test_each_seed_is_paired_with_itself():
    """Every block changes alike, so the interval is that of a paired t-test over the seeds."""
    intact, after = [1.0, 5.0, 9.0], [1.2, 5.3, 9.7]

    def sums(loss):
        return {"loss": [[10 * loss, 10]] * 4}

    seeds = [
        Measured(sums(a), {"motion": sums(b)}, None) for a, b in zip(intact, after, strict=True)
    ]
    [found] = compare("toy", seeds, Sample(small_data()[0], 256), 50).changes
    expected = stats.ttest_rel(after, intact)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert found.p == pytest.approx(expected.pvalue)


def test_the_mean_cosine_is_over_pairs_of_different_words():
    words = torch.tensor([[[2.0, 0], [0, 3], [5, 5]], [[1, 1], [2, 2], [-3, -3]]])
    assert mean_cosine(words).tolist() == pytest.approx([(0 + 2 * 0.5**0.5) / 3, (1 - 1 - 1) / 3])


@pytest.mark.parametrize("family", [*WORD_FAMILIES, "own"])
def test_every_family_scores_as_it_predicts_and_feels_each_input(family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = write_own_class("own", ("motion", "regions"))
    recipe = {"own": own, "hast": HAST}.get(family, {"family": family})
    model = TrainedModel.load(train("model", recipe, {"train": {"epochs": 1}}), CPU, True)
    corpus, stores = small_data()
    corpus = replace(corpus, clips=tuple(replace(c, split="val") for c in corpus.clips))
    data = Data(corpus, {name: InMemory(store) for name, store in stores.items()})
    sample = Sample(corpus, 256)

    found = compare(family, [measure(model, data, sample)], sample, 20)

    said = {clip: one.caption for clip, one in model.describe([*corpus.clips], data).items()}
    references = {clip.id: [c.text for c in clip.captions] for clip in corpus.clips}
    assert found.intact["CIDEr"] == [pytest.approx(quick_cider(said, references))]
    assert all(found.change(store, "loss").value for store in {*model.stages} - {"knn"})
    assert ("word cosine" in found.intact) == (family == "dlsg")
    if family == "dlsg":  # Its two visual words.
        clips = model.captioner.collate_clips(data.only(model.stages).stores, [*said], CPU)
        words = model.captioner.encoder(clips).words
        cosine = torch.cosine_similarity(words[:, :, 0], words[:, :, 1], dim=-1).mean().item()
        assert found.intact["word cosine"] == [pytest.approx(cosine, abs=1e-5)]


def test_a_users_class_that_needs_gradients_costs_only_its_own_row(tmp_path, monkeypatch):
    class Keyed(InMemory):
        settings, key = {}, str

    monkeypatch.chdir(tmp_path)
    own, file = write_own_class("own", ("motion",)), Path("own.py")
    penalty = "torch.autograd.grad(loss, logits, retain_graph=True)\n        return {"
    file.write_text(file.read_text().replace("return {", penalty))
    models = {"own": [train("penalised", own)], "lsg": [train("lsg")]}
    corpus, stores = small_data()
    corpus.save(Path("usable.json"))
    monkeypatch.setattr(importance, "Store", Keyed)
    job, out = SimpleNamespace(machine=Machine(device="cpu"), repeat=False), Path("inputs.json")

    importance.input_importance(
        job, Path("usable.json"), dict.fromkeys(models, ""), 20, Path("saved"), out, stores, models
    )

    found = Importance.load(out)
    assert [*found.variants] == ["lsg"] and "does not require grad" in found.failed["own"]
