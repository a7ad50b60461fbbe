"""A model folder's card and training history. Planning reads it, so it needs no torch."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import spec_of
from vidgraph.io.files import Format
from vidgraph.models.dlsg import EQUATIONS, DlsgSettings
from vidgraph.models.families import FAMILIES, build_recipe, own_file
from vidgraph.models.settings import AnyRecipe, BaseRecipe
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.fields import SettingError, build, convert, to_json
from vidgraph.weights.network_folder import NetworkRecord

# A later version may have keys that an earlier one lacks, and one reader serves them all.
MODEL_FORMAT, HISTORY_FORMAT = Format("model", 3), Format("history", 2)
CARD_FILE, WEIGHTS_FILE, FAMILY_FILE = "model.json", "model.safetensors", "family.py"
ADAPTER_FILE = "adapter_model.safetensors"  # In place of the weights, as peft names it.
NETWORKS = "networks"  # The subfolder with what made the features.
# The settings of `model` that version 3 adds, and what their absence means. A card that needs none
# stays version 2: captions are keyed by a folder's bytes, and a run may assemble it again.
_IMPLIED = {name: getattr(DlsgSettings(), name) for name in EQUATIONS}


@dataclass(frozen=True)
class ExtractionRecipe:
    """How the features were made. The networks' records lie in `networks/`."""

    sampling: SamplingSettings
    run: MotionRun
    kept_neighbours: int


@dataclass(frozen=True)
class ModelCard:
    recipe: BaseRecipe  # Of its family's settings class.
    min_region_score: float
    extraction: ExtractionRecipe | None = None  # None for imported features.
    details: dict[str, Any] = field(default_factory=dict)  # The family's own, as its vocabulary.

    def recipe_as(self, kind: type[AnyRecipe]) -> AnyRecipe:
        """Return the recipe, which the family's spec must have declared as a `kind`."""
        if not isinstance(self.recipe, kind):
            raise TypeError(f"The settings of `{self.recipe.family}` must extend {kind.__name__}.")
        return self.recipe

    def save(self, folder: Path) -> None:
        content = to_json(self)
        details, model = content.pop("details"), content["recipe"].get("model", {})
        for name, value in _IMPLIED.items():
            if name in model and model[name] == value:
                del model[name]
        kind = MODEL_FORMAT if _IMPLIED.keys() & model.keys() else replace(MODEL_FORMAT, version=2)
        kind.write(folder / CARD_FILE, content | details, indent=1)

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        path = folder / CARD_FILE
        if not path.is_file():
            inside = sorted(folder.glob(f"*/{CARD_FILE}"))
            example = inside[0].parent if inside else "results/<dataset>/models/d-lsg/seed0"
            raise VidgraphError(
                f"{folder} has no {CARD_FILE}. Give a model folder, such as {example}."
            )
        stored: dict[str, Any] = MODEL_FORMAT.read(path)
        try:
            family, extraction = stored["recipe"]["family"], stored.pop("extraction")
            if family not in FAMILIES and not own_file(family):
                raise VidgraphError(
                    f"{path}: this release has no family {family!r}. Upgrade vidgraph."
                )
            recipe, min_score = build_recipe(stored.pop("recipe")), stored.pop("min_region_score")
            extraction = build(ExtractionRecipe, extraction) if extraction else None
        except (KeyError, TypeError, SettingError) as error:
            raise VidgraphError(f"{path} is damaged ({error}). Copy the folder again.") from error
        return cls(recipe, min_score, extraction, stored)


@dataclass(frozen=True)
class Epoch:
    epoch: int  # From 1.
    losses: dict[str, float]  # Means over its steps: `words`, and any others.
    cider: float | None  # On the validation split, in percent; None if it was not validated.


@dataclass(frozen=True)
class History:
    epochs: list[Epoch]
    best_epoch: int  # 0 if the weights from before the first were kept.
    device: str
    start_cider: float | None = None  # Of those weights, if they were validated.

    def save(self, model: Path) -> None:
        HISTORY_FORMAT.write(model / "history.json", asdict(self), indent=1)

    @classmethod
    def load(cls, model: Path) -> "History":
        return convert(cls, HISTORY_FORMAT.read(model / "history.json"), str(model))


def weights_file(model: Path) -> Path:
    return model / (ADAPTER_FILE if (model / ADAPTER_FILE).exists() else WEIGHTS_FILE)


def network_record(model: Path, stage: str) -> NetworkRecord:
    record = NetworkRecord.load(model / NETWORKS / f"{stage}.json")
    return record if spec_of(record).in_place else replace(record, folder=model / record.folder)
