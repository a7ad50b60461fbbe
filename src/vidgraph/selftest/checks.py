"""The checks. Each is set up once in a folder, and then gives arrays for any device."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from vidgraph.cache.store import Arrays, Store
from vidgraph.cache.store_writer import StoreWriter
from vidgraph.corpus import object_words
from vidgraph.features.fetch import fetch_network, load_extractor
from vidgraph.graphs.knn import knn_neighbours
from vidgraph.models.base import TextCaptioner
from vidgraph.models.card import ModelCard
from vidgraph.models.data import Data
from vidgraph.models.families import FAMILIES, build_recipe, family_of, stages_read
from vidgraph.models.inference import TrainedModel, family_class
from vidgraph.models.settings import BaseRecipe
from vidgraph.selftest.data import Shape, random_clip, random_corpus, random_data
from vidgraph.selftest.tiny_extractors import TINY
from vidgraph.settings.config import ComputeSettings
from vidgraph.settings.fields import merge
from vidgraph.training.batches import Batches
from vidgraph.training.objectives import build_objective

Run = Callable[[torch.device], Arrays]
Check = Callable[[Path], Run]
CPU = torch.device("cpu")
_WIDTHS = ("word_width", "hidden_width", "graph_width", "attention_width", "position_width")
# As in project/papers.yaml, which this package may not import.
DLSG_DEFAULTS = {
    "normalise_regions": True,
    "scale_aggregation": False,
    "standardise_features": True,
}
# No dropout and no scheduled sampling, since each device draws other numbers.
_TINY_RECIPE = {
    "text": {"min_count": 1, "max_words": 6},
    "model": dict.fromkeys(_WIDTHS, 16)
    | {"dropout": 0, "transformer_dropout": 0, "transformer_heads": 2, "mask_weak_regions": True}
    | DLSG_DEFAULTS,
    "critic": {"width": 8, "steps": 2},
    "graph": {"initial": "knn"},
    "train": {"batch_size": 8, "captions_per_clip": 2, "accumulate": 2, "teacher_floor": 1},
    "decode": {"beam_size": 2},
}
_TRIES = 20  # float16's loss scale skips the first updates, until it has come down far enough.
TRAINED: dict[str, Mapping[str, Any]] = {
    name: {"family": name} for name, spec in FAMILIES.items() if spec.trains
}
_SAMPLED = {"train": {"objective": "self-critical"}}
OBJECTIVES: dict[str, Mapping[str, Any]] = {
    "adversarial": {"critic": {"enabled": True}},
    "self-critical": _SAMPLED,
    "self-critical vlm": _SAMPLED | {"family": "vlm"},
}


def start(recipe: BaseRecipe, data: Data) -> tuple[TextCaptioner, Data]:
    """Return a model with seeded weights, and the data with only the stores that it reads."""
    torch.manual_seed(0)
    data = data.only(stages_read(recipe))
    with patch.object(object_words, "lemma", str):  # Made-up words need no dictionary.
        return family_class(recipe).start_model(ModelCard(recipe, 0.2), data), data


def _tiny_data(recipe: BaseRecipe, folder: Path) -> Data:
    """Make random features, or for a pretrained family those of its own tiny network."""
    if not family_of(recipe).pretrained:
        return random_data(Shape(), folder)
    [stage] = stages_read(recipe)
    tiny = next(make for (its_stage, _), make in TINY.items() if its_stage == stage)
    corpus, record = random_corpus(Shape()), fetch_network(stage, tiny(folder / "network"))
    extractor = load_extractor(record, CPU, mixed_precision=False)
    writer = StoreWriter(folder / f"{stage}.h5", {}, {clip.id: "" for clip in corpus.clips})
    for number, clip in enumerate(corpus.clips):
        writer.add(clip.id, extractor.extract(random_clip(number)))
    writer.finish()
    return Data(corpus, {stage: Store([writer.path])}, networks={stage: record})


def training(changes: Mapping[str, Any], folder: Path) -> Run:
    """One update's losses, and its gradient, which Adam's first moment is a tenth of."""
    recipe = build_recipe(merge(_TINY_RECIPE, changes))
    data, samples = _tiny_data(recipe, folder), recipe.train.objective == "self-critical"

    def run(device: torch.device) -> Arrays:
        model, own = start(recipe, data)
        if samples:
            _shorten(model)
        [batches, *_] = Batches(model, own, 0).epoch(0, 0, device)
        compute = ComputeSettings(mixed_precision=device.type != "cpu")
        objective = build_objective(model, device, 100, compute, own.corpus)
        for _ in range(_TRIES):
            means, state = objective.step(batches, 0, 0), objective.state_dict()
            moments = [v for k, v in state.items() if k.startswith("capt") and k.endswith("_avg")]
            gradient = torch.cat([moment.flatten().cpu() for moment in moments])
            if samples or gradient.any():
                break
        losses = torch.stack([means[name].float().cpu() for name in sorted(means)])
        if not (losses.isfinite().all() and gradient.isfinite().all()):
            raise FloatingPointError(f"the losses or their gradient are not finite on {device}")
        if samples:  # Each device draws its own captions, so there is nothing to compare.
            return {}
        return {"losses": losses.numpy(), "gradient": gradient.numpy()}

    return run


def _shorten(model: TextCaptioner) -> None:
    """A random language model never ends a sentence."""
    if hasattr(model, "longest"):
        vars(model)["longest"] = 4


def decoding(changes: Mapping[str, Any], folder: Path) -> Run:
    """In float32: a random network's best words are too close for less."""
    recipe = build_recipe(merge(_TINY_RECIPE, changes))
    data = _tiny_data(recipe, folder)

    def run(device: torch.device) -> Arrays:
        model, own = start(recipe, data)
        _shorten(model)
        placed = model.place_model(device, torch.float32).eval()
        trained = TrainedModel(placed, stages_read(recipe), device)
        said = trained.describe(list(own.corpus.clips), own, explain=True)
        arrays = {"captions": np.array([one.caption for one in said.values()])}
        # Its words may be the same for any clip, but where it looks for a true sentence is not.
        true = [w for one in said.values() for words in one.true_sentences or [] for w in words]
        if true:  # A random network's attention is nearly even, so only its slope tells.
            arrays["attention"] = np.diff([word.frame_attention for word in true])
        return arrays

    return run


def extraction(stage: str, name: str, folder: Path) -> Run:
    record = fetch_network(stage, TINY[stage, name](folder))

    def run(device: torch.device) -> Arrays:
        arrays = load_extractor(record, device, device.type != "cpu").extract(random_clip(0))
        if stage == "regions":  # Near ties may come in another order, or make another cut.
            return {"scores": arrays["scores"], "features": arrays["features"].max(axis=1)}
        return {key: values for key, values in arrays.items() if values.dtype.kind == "f"}

    return run


def neighbours(folder: Path) -> Run:
    regions = random_data(Shape(), folder).stores["regions"]["clip0"]
    return lambda device: {"neighbours": knn_neighbours(regions, 6, 0.2, device)}


CHECKS: dict[str, Check] = {
    **{f"train {name}": partial(training, own) for name, own in (TRAINED | OBJECTIVES).items()},
    **{f"decode {name}": partial(decoding, own) for name, own in TRAINED.items()},
    **{f"extract {stage} {name}": partial(extraction, stage, name) for stage, name in TINY},
    "graph knn": neighbours,
}
