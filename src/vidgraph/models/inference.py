"""Builds a captioner from its card, and opens a model folder."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from vidgraph.corpus.types import Clip, Corpus
from vidgraph.corpus.vocabulary import Vocabulary
from vidgraph.errors import VidgraphError
from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.store import Store
from vidgraph.models.batches import Features
from vidgraph.models.card import FAMILY_FILE, WEIGHTS_FILE, ModelCard
from vidgraph.models.families import FAMILIES, own_file
from vidgraph.models.grounding import Describer, batches_of
from vidgraph.models.interface import Captioner, Sizes
from vidgraph.models.predictions import Prediction, example_clips
from vidgraph.models.recipe import Recipe
from vidgraph.settings.data import MotionRun, SamplingSettings


def build_captioner(card: ModelCard, family_file: Path | None = None) -> Captioner:
    sizes = Sizes(vocabulary=len(card.vocabulary), classes=len(card.classes), **card.widths)
    return family_class(card.recipe.family, family_file)(card.recipe, sizes)


def family_class(family: str, file: Path | None = None) -> type[Captioner]:
    if file := file or own_file(family):
        name = family.rpartition(":")[2]
        spec = importlib.util.spec_from_file_location("vidgraph_own_family", file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        exec(compile(file.read_bytes(), file, "exec"), vars(module))  # Leaves no __pycache__.
    elif family in FAMILIES:
        path, _, name = FAMILIES[family].model.partition(":")
        module = importlib.import_module(path)
    else:
        raise VidgraphError(f"This release has no model family {family!r}. Upgrade vidgraph.")
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, Captioner)):
        raise VidgraphError(f"{file} has no subclass of Captioner named {name}. Correct `family`.")
    return found


def copy_of_weights(captioner: Captioner) -> dict[str, Tensor]:
    return {
        k: v.detach().to("cpu", copy=True).contiguous() for k, v in captioner.state_dict().items()
    }


def save_weights(weights: dict[str, Tensor], folder: Path) -> None:
    save_file(weights, folder / WEIGHTS_FILE)
    (folder / WEIGHTS_FILE).chmod(folder.stat().st_mode & 0o666)  # safetensors keeps it private.


def load_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return load_file(folder / WEIGHTS_FILE)
    except (OSError, SafetensorError) as error:
        raise VidgraphError(
            f"{folder / WEIGHTS_FILE} is missing, truncated or damaged. Copy the folder again."
        ) from error


@dataclass(frozen=True)
class Extraction:
    """What turns a video into the features that a model reads."""

    sampling: SamplingSettings
    run: MotionRun
    networks: dict[str, NetworkRecord]  # By stage.
    min_region_score: float
    kept_neighbours: int
    relations: Path | None


@dataclass(frozen=True)
class TrainedModel:
    captioner: Captioner
    card: ModelCard
    device: torch.device
    extraction: Extraction | None = None

    @property
    def recipe(self) -> Recipe:
        return self.card.recipe

    @property
    def vocabulary(self) -> Vocabulary:
        return self.card.vocabulary

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "TrainedModel":
        card = ModelCard.load(folder)
        code = folder / FAMILY_FILE if own_file(card.recipe.family) else None
        if code and not trust_code:
            raise VidgraphError(
                f"{folder} holds a model class of its own, and loading it runs {code}. "
                "Read that file, then pass --trust-code."
            )
        captioner = build_captioner(card, code)
        try:
            captioner.load_state_dict(load_weights(folder))
        except RuntimeError as error:
            raise VidgraphError(
                f"The weights in {folder} don't fit its settings. Copy the folder again."
            ) from error
        return cls(captioner.to(device).eval(), card, device, _extraction(card, folder))


def _extraction(card: ModelCard, folder: Path) -> Extraction | None:
    if card.extraction is None:
        return None
    networks = {}
    for stage in (stage for stage, width in card.widths.items() if width):
        record = NetworkRecord.load(folder / "networks" / f"{stage}.json")
        networks[stage] = replace(record, folder=folder / record.folder)
    relations = folder / "networks" / "relations"
    return Extraction(
        card.extraction.sampling,
        card.extraction.run,
        networks,
        card.min_region_score,
        card.extraction.kept_neighbours,
        relations if relations.is_dir() else None,
    )


def predict(
    model: Path,
    corpus: Corpus,
    stores: Mapping[str, Store],
    classes: DetectorClasses | None,
    device: torch.device,
    explain: bool,
) -> dict[str, dict[str, Prediction]]:
    """By split and clip, for validation and test. `explain` gives the example clips insights."""
    trained = TrainedModel.load(model, device, trust_code=True)
    features = Features(stores, trained.recipe, trained.card.min_region_score)
    describer = Describer(trained, features, corpus, tuple(classes.names if classes else ()))
    predictions = {}
    for split in ("val", "test"):
        clips = corpus.split(split)
        said = dict(_predict(describer, example_clips(clips), explain))
        said |= _predict(describer, [clip for clip in clips if clip.id not in said], explain=False)
        predictions[split] = {clip.id: said[clip.id] for clip in clips}
    return predictions


def _predict(
    describer: Describer, clips: list[Clip], explain: bool
) -> Iterator[tuple[str, Prediction]]:
    by_id = {clip.id: clip for clip in clips}
    for ids in batches_of(list(by_id)):
        predictions = describer.describe(ids, explain)
        if describer.model.captioner.grounds:
            true = describer.true_sentences([by_id[id_] for id_ in ids])
            predictions = [
                replace(p, true_sentences=t) for p, t in zip(predictions, true, strict=True)
            ]
        yield from zip(ids, predictions, strict=True)
