"""Fetches a model from huggingface.co, as `name[@revision]`, or finds it in a local folder.

huggingface_hub takes the locks, and caches each commit's list of files. It checks only a file's
length, so the hashes of the weights are checked here. This module imports no torch.
"""

import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import logging as hub_logging
from tqdm import tqdm

from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, file_digest, weights_digest
from vidgraph.weights.download import cannot_keep, is_unwritable

log = logging.getLogger(__name__)
SAFETENSORS, PICKLE = "model.safetensors", "pytorch_model.bin"
_SMALL_FILES = ("*.json", "*.txt", "*.jinja")  # Configs, tokenizers and chat templates.
_SENTENCEPIECE = "*.model"
_LISTING_SECONDS = 10

hub_logging.set_verbosity_error()
for _client in ("httpx", "httpx2"):  # They log every request.
    logging.getLogger(_client).setLevel(logging.WARNING)


def is_local(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def find_model(model: str) -> Path:
    """Return the model's folder, fetching no more than its config.json.

    In the hub's cache, the folder's name is the commit.
    """
    if is_local(model):
        return Path(model).expanduser()
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w./-]*)?", model):
        raise VidgraphError(f"{model}: no such folder. Check `model` in the config.")
    name, _, revision = model.partition("@")
    with _hub_errors(model):
        # The cache comes first: the hub may be out of reach, or have moved on.
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision or None)
        if not isinstance(config, str):
            config = hub.hf_hub_download(name, "config.json", revision=revision or None)
    return Path(config).parent


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    if not (folder / name).is_file():
        raise VidgraphError(f"{folder} has no {name}. Check `model` in the config.")
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise VidgraphError(f"{folder / name} is damaged ({error}). Replace it.") from error


def fetch_model(model: str, formats: Sequence[str] = (SAFETENSORS,)) -> tuple[Path, list[Path]]:
    """Download what the model's folder lacks, and return the folder and its files of weights.

    The weights are in the first of `formats` that the model has. Without `formats`, none come.
    """
    folder, name = find_model(model), model.partition("@")[0]
    if not is_local(model):
        with _hub_errors(model):
            sizes = _list_files(name, folder, formats)
            patterns = [form.replace(".", "*.") for form in formats]  # With the shards.
            weights = next(filter(None, (_matching(sizes, [one]) for one in patterns)), [])
            wanted = [*_matching(sizes, (*_SMALL_FILES, _SENTENCEPIECE)), *weights]
            if missing := {file: sizes[file] for file in wanted if not (folder / file).exists()}:
                _download(name, folder.name, missing)
                if damaged := discard_damaged(folder / file for file in weights if file in missing):
                    raise ValueError(f"{damaged[0].name} arrived damaged")
    if not (files := _weight_files(folder, formats)) and formats:
        raise VidgraphError(
            f"{model} lacks {' or '.join(formats)}, or one of its shards. Copy the folder again, "
            "save the model with `save_pretrained`, or choose another."
        )
    return folder, files


def content_digest(folder: Path) -> str:
    """Return a digest of a local model's files, which serves as its revision."""
    weights = [*folder.glob("model*.safetensors")] or [*folder.glob("pytorch_model*.bin")]
    files = [*(file for pattern in _SMALL_FILES for file in folder.glob(pattern)), *weights]
    return digest({file.name: weights_digest(file) for file in files})


def discard_damaged(files: Iterable[Path]) -> list[Path]:
    """Delete and return the files in the hub's cache that lack the SHA-256 they are named by."""
    damaged = []
    for file in filter(Path.is_symlink, files):
        blob = file.parent / file.readlink()  # It may link on, to a name from another hash.
        if re.fullmatch(r"[0-9a-f]{64}", blob.name) and file_digest(blob) != blob.name:
            log.warning("%s is damaged, so it is deleted.", file)
            file.resolve().unlink()
            damaged.append(file)
    return damaged


def _matching(files: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return [f for f in files if "/" not in f and any(fnmatch(f, one) for one in patterns)]


def _weight_files(folder: Path, formats: Sequence[str]) -> list[Path]:
    """Return the one file or all the shards of the first format that the folder has whole."""
    for name in formats:
        files = [folder / name]
        if not files[0].is_file() and (folder / f"{name}.index.json").is_file():
            shards = read_config(folder, f"{name}.index.json").get("weight_map", {})
            files = sorted({folder / shard for shard in shards.values()})
        if files and all(file.is_file() for file in files):
            return files
    return []


def _list_files(name: str, folder: Path, formats: Sequence[str]) -> dict[str, int]:
    """Return the size of each file in the folder's commit. The hub is asked only once."""
    commit = folder.name
    with suppress(errors.CachedRepoTreeNotFoundError):
        return {file.path: file.size for file in hub.get_cached_repo_tree(name, revision=commit)}
    try:
        # Unlike the listing itself, this has a time limit and doesn't hide its failure.
        address = hub.hf_hub_url(name, "config.json", revision=commit)
        hub.get_hf_file_metadata(address, timeout=_LISTING_SECONDS)
        with hub.utils.disable_progress_bars():
            hub.snapshot_download(name, revision=commit, allow_patterns="config.json")
        return {file.path: file.size for file in hub.get_cached_repo_tree(name, revision=commit)}
    except Exception as error:
        if formats and not _weight_files(folder, formats):
            raise
        log.warning("Using %s as it is: its files can't be listed (%s).", folder, _reason(error))
        return {}


def _download(name: str, commit: str, sizes: dict[str, int]) -> None:
    cache, size = constants.HF_HUB_CACHE, tqdm.format_sizeof
    if (needed := sum(sizes.values())) > (free := shutil.disk_usage(cache).free):
        raise VidgraphError(
            f"{name} needs {size(needed, 'B')}, but {cache} has only {size(free, 'B')} free. "
            "Free some space, or set HF_HOME to another folder."
        )
    log.info(
        "Downloading %s (%s, revision %.7s) from huggingface.co into %s. This happens once.",
        *(name, size(needed, "B"), commit, cache),
    )
    hub.snapshot_download(name, revision=commit, allow_patterns=list(sizes))


@contextmanager
def _hub_errors(model: str) -> Iterator[None]:
    """Replace the errors of the hub's client with messages that name the cure."""
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        yield
    except VidgraphError:
        raise
    except errors.GatedRepoError as error:
        raise VidgraphError(
            f"{model} is a gated model. Ask for access at "
            f"https://huggingface.co/{model.partition('@')[0]}, {log_in}, and run again."
        ) from error
    except (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.HFValidationError,
    ) as error:
        raise VidgraphError(
            f"{model} is neither a folder here nor a model on huggingface.co. "
            f"Check the name; for a private model, {log_in}."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise VidgraphError(f"{model} has no config.json. Check `model` in the config.") from error
    except Exception as error:  # The client lets those of its HTTP library through.
        if is_unwritable(error):
            raise cannot_keep(model, constants.HF_HUB_CACHE, error, "HF_HOME") from error
        raise VidgraphError(
            f"{model} is not a folder here, nor whole in {constants.HF_HUB_CACHE}, and could not "
            f"be fetched from huggingface.co ({_reason(error)}).\nCheck the network and run again. "
            "Without internet, copy the model's folder here and give its path as the `model`. "
            "A cluster's nodes must see the same HF_HOME as the machine that downloaded it."
        ) from error


def _reason(error: Exception) -> str:
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    return str(error.__cause__ or error).strip().partition("\n")[0]
