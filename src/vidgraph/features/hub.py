"""Finds a model's files in a local folder or on huggingface.co."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import logging as hub_logging

from vidgraph.errors import VidgraphError
from vidgraph.io.files import file_digest, is_disk_full

logger = logging.getLogger(__name__)
WEIGHT_NAMES = ("model.safetensors", "pytorch_model.bin")


def model_file(model: str, *names: str) -> Path:
    """The first of `names` that the model has. A file that was fetched once needs no network."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    elif re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
        found = _from_hub(model, names)
    else:
        raise VidgraphError(f"{model}: no such folder. Check `model` in the config.")
    if found is None:
        raise VidgraphError(f"{model} has no {' or '.join(names)}. Check `model` in the config.")
    return found


def model_json(model: str, name: str) -> dict[str, Any]:
    path = model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise VidgraphError(f"{path} is not a model's {name} ({error}). Replace it.") from error


def _from_hub(model: str, names: tuple[str, ...]) -> Path | None:
    hub_logging.set_verbosity_error()
    for client in ("httpx", "httpx2"):  # They log every request.
        logging.getLogger(client).setLevel(logging.WARNING)
    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(model, name), str):
                return _checked(Path(cached))
        for name in names:
            try:
                logger.info("Downloading %s of %s", name, model)
                return _checked(Path(hf_hub_download(model, name)))
            except RemoteEntryNotFoundError:
                continue
    except VidgraphError:
        raise
    except Exception as error:  # The hub's client lets those of its HTTP library through.
        if is_disk_full(error):
            raise VidgraphError(
                f"The disk or your quota filled up while {model} was downloading. "
                "Free some space, or set HF_HOME to another folder, and run again."
            ) from error
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise VidgraphError(
            f"{model} is not a folder here, and could not be fetched from huggingface.co "
            f"({reason}).\nCheck the name and run again. Without internet, copy the model's "
            "folder here and set `model` to its path."
        ) from error
    return None


def _checked(link: Path) -> Path:
    """The hub's cache names a large file by its SHA-256, but checks only its length."""
    # That name can be a link in turn, to a shared file that is named by another kind of hash.
    blob = link.parent / link.readlink() if link.is_symlink() else link
    if re.fullmatch(r"[0-9a-f]{64}", blob.name) and file_digest(blob) != blob.name:
        for path in (blob.resolve(), blob, link):
            path.unlink(missing_ok=True)
        raise VidgraphError(f"{link} was damaged, and is now deleted. Run again to fetch it anew.")
    return link
