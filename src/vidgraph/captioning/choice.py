"""What `--model` names, and the libraries that it needs. Imports no torch."""

import re
from pathlib import Path

from vidgraph.errors import VidgraphError, closest
from vidgraph.features.extractors import EXTRACTORS, spec_of
from vidgraph.models.card import CARD_FILE, NETWORKS, ModelCard, network_record
from vidgraph.settings.extractors import TokenSettings

LIBRARIES = ("torch", "PIL", "h5py", "jaxtyping", "safetensors")  # For every model.
INSTALL = 'Install vidgraph with its `torch` extra: in its clone, `pip install ".[torch]"`.'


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
