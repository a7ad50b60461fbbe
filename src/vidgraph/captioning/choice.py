"""What `--model` and `--detector` name, and the libraries that they need. Imports no torch."""

import re
from dataclasses import dataclass
from pathlib import Path

from vidgraph.errors import VidgraphError, closest
from vidgraph.features.extractors import EXTRACTORS, spec_of
from vidgraph.features.fetch import first_revision
from vidgraph.io.files import digest, weights_digest
from vidgraph.models.card import CARD_FILE, NETWORKS, ModelCard, network_record
from vidgraph.settings.extractors import BoxSettings, TokenSettings

LIBRARIES = ("torch", "PIL", "h5py", "jaxtyping", "safetensors")  # For every model.
INSTALL = 'Install vidgraph with its `torch` extra: in its clone, `pip install ".[torch]"`.'
INSTALL_ENGLISH = "Install it with `python -m spacy download en_core_web_sm`."
MAX_FRAMES = 64


@dataclass(frozen=True)
class BoxOptions:
    detector: str = BoxSettings.model  # A folder, or a name on huggingface.co.
    frames: int = 8  # Of each clip.
    min_score: float | None = None  # That a phrase's best box needs. None: the detector's own.

    def __post_init__(self) -> None:
        check_frames(self.frames)
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise VidgraphError(f"A box can't score {self.min_score:g}. Give 0 to 1.")


def check_frames(frames: int | None) -> None:
    if frames is not None and not 1 <= frames <= MAX_FRAMES:
        raise VidgraphError(f"A clip can't have {frames} frames. Give 1 to {MAX_FRAMES}.")


def pretrained_name(model: Path | str | None) -> str | None:
    """The name or the folder of a pretrained model. None for a model folder of a run."""
    if model is None:
        return TokenSettings.model
    path = Path(model).expanduser()
    if (path / "config.json").is_file() and not (path / CARD_FILE).exists():
        return str(model)
    if path.exists():
        ModelCard.load(path)
        return None
    # A local folder with the owner's name hides a name on the hub only if it holds models.
    hint = closest(str(path), map(str, path.parent.glob("*/")))
    among_models = any(path.parent.glob(f"*/{CARD_FILE}")) or (path.parent / "config.json").exists()
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?", str(model)) and not among_models:
        return str(model)
    raise VidgraphError(
        f"{model}: there is no such folder{hint}. Give a model folder of a run, a transformers "
        f"folder, or a name on huggingface.co such as {TokenSettings.model}."
    )


def libraries_for(model: Path | str | None) -> list[str]:
    if model is None or pretrained_name(model):
        specs = [EXTRACTORS["tokens"][TokenSettings.extractor]]
    else:
        folder = Path(model).expanduser()
        stages = (stage for stage in EXTRACTORS if (folder / NETWORKS / f"{stage}.json").exists())
        specs = [spec_of(network_record(folder, stage)) for stage in stages]
    return list(dict.fromkeys([*LIBRARIES, *(name for spec in specs for name in spec.libraries)]))


def box_libraries(boxes: BoxOptions | None) -> tuple[str, ...]:
    return EXTRACTORS["boxes"][BoxSettings.extractor].libraries if boxes else ()


def check_models(pretrained: str | None, boxes: BoxOptions | None) -> None:
    """Refuses a wrong name or family, before torch loads or any weights are fetched."""
    from vidgraph.features.in_place import check_model

    chosen = {
        "tokens": pretrained and TokenSettings(model=pretrained),
        "boxes": boxes and BoxSettings(model=boxes.detector),
    }
    for stage, settings in chosen.items():
        if settings:
            check_model(stage, settings, first_revision(stage, settings))


def identity(model: str) -> str:
    """A folder is known by its content. A name on the hub keeps its revision, so it will do."""
    if not (folder := Path(model).expanduser()).is_dir():
        return model
    files = sorted(folder.glob("[!.]*")) + sorted(folder.glob(f"{NETWORKS}/*.json"))
    return digest({file.name: weights_digest(file) for file in files if file.is_file()})
