"""`model.json`: everything in a model folder but the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidgraph.corpus.vocabulary import Vocabulary
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.fields import SettingError, build, plain
from vidgraph.settings.recipe import Recipe

MODEL_FORMAT = Format("model", 1)
CARD_FILE, WEIGHTS_FILE, FAMILY_FILE = "model.json", "model.safetensors", "family.py"


@dataclass(frozen=True)
class ExtractionRecipe:
    """How the features were made. The networks' records lie in `networks/`."""

    sampling: SamplingSettings
    run: MotionRun
    kept_neighbours: int


@dataclass(frozen=True)
class ModelCard:
    recipe: Recipe
    vocabulary: Vocabulary
    widths: dict[str, int]  # Of the appearance, motion and regions features.
    classes: tuple[str, ...]  # Class 0 is the background, so these count from 1.
    object_words: dict[str, str]  # Word -> class, for the words that get a box.
    min_region_score: float
    extraction: ExtractionRecipe | None = None  # None for imported features.

    def save(self, folder: Path) -> None:
        content = plain(self) | {"vocabulary": self.vocabulary.words}
        MODEL_FORMAT.write(folder / CARD_FILE, content, indent=1)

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
            extraction = stored["extraction"]
            return cls(
                build(Recipe, stored["recipe"]),
                Vocabulary(tuple(stored["vocabulary"])),
                stored["widths"],
                tuple(stored["classes"]),
                stored["object_words"],
                stored["min_region_score"],
                extraction and build(ExtractionRecipe, extraction),
            )
        except (KeyError, TypeError, SettingError) as error:
            raise VidgraphError(f"{path} is damaged ({error}). Copy the folder again.") from error
