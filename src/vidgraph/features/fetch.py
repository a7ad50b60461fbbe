"""Brings a published or local network into the cache, and finds it there again.

`networks/<digest>` in the cache holds a network. `networks/sources/` remembers which digest a
name or an address gave, so that it is never asked for twice.
"""

import logging
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from filelock import FileLock

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import extractor_of
from vidgraph.features.network_folder import NetworkRecord, folder_digest, settings_of
from vidgraph.io.download import is_address
from vidgraph.io.files import atomic, cache_folder, digest, remove, write_text
from vidgraph.settings.fields import plain

logger = logging.getLogger(__name__)


def fetch_network(stage: str, settings: Any) -> NetworkRecord:
    """`settings` is the stage's section. Local files are read anew, since they may have changed."""
    values = plain(settings)
    refetchable = not (
        Path(settings.model).expanduser().exists()
        or (settings.weights and not is_address(settings.weights))
        or values.get("class_names")
    )
    networks = cache_folder() / "networks"
    note = _note(stage, settings)
    found = _noted(note) if refetchable else None
    if found is None:
        try:
            note.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{note}.lock"):
                found = (_noted(note) if refetchable else None) or _convert(stage, settings, note)
                if refetchable:
                    write_text(note, found)
        except OSError as error:
            raise VidgraphError(
                f"Could not keep {settings.model} in {networks} ({error}). "
                "Make room there, or set VIDGRAPH_CACHE to a folder that you can write to."
            ) from error
    return NetworkRecord(stage, networks / found, found, refetchable, values)


def is_cached(stage: str, settings: Any) -> bool:
    return _noted(_note(stage, settings)) is not None


def _note(stage: str, settings: Any) -> Path:
    values = plain(settings)
    source = {key: values.get(key) for key in ("extractor", "model", "weights", "class_names")}
    if (version := extractor_of(stage, settings).version) > 1:
        source["version"] = version
    return cache_folder() / "networks" / "sources" / digest(source)


def locate_network(record: NetworkRecord) -> Path:
    """The folder, on this machine, with exactly the recorded weights."""
    for folder in (record.folder, cache_folder() / "networks" / record.digest):
        if _holds(folder, record.digest):
            return folder
    if not record.refetchable:
        raise VidgraphError(
            f"The {record.stage} network {record.digest} is missing from {record.folder}, or has "
            f"changed. Restore that folder, or delete the run's weights/{record.stage}.json and "
            "run again."
        )
    fetched = fetch_network(record.stage, settings_of(record))
    if fetched.digest != record.digest:
        raise VidgraphError(
            f"{record.settings['model']} now has other weights ({fetched.digest}) than this work "
            f"was made with ({record.digest}). Copy {record.folder} from the machine that has it "
            f"into {fetched.folder.parent}, or extract and train again."
        )
    return fetched.folder


def _holds(folder: Path, expected: str) -> bool:
    try:
        return folder.is_dir() and folder_digest(folder) == expected
    except VidgraphError as error:
        logger.warning("%s", error)
        return False


def _noted(note: Path) -> str | None:
    noted = note.read_text() if note.exists() else None
    return noted if noted and _holds(note.parents[1] / noted, noted) else None


def _convert(stage: str, settings: Any, note: Path) -> str:
    """Makes the folder beside the note, whose lock is held, and then names it by its digest."""
    prepare = extractor_of(stage, settings).prepare
    assert prepare, f"a `{settings.extractor}` network is made by the run, not fetched"
    staged = note.with_suffix(".network")
    with atomic(staged) as draft:
        resolve_name(prepare)(settings, draft)
    found = folder_digest(staged)
    folder = note.parents[1] / found
    with FileLock(note.with_name(f"{found}.lock")):  # Two sources can give one network.
        if _holds(folder, found):
            remove(staged)
        else:
            remove(folder)
            staged.replace(folder)
    return found
