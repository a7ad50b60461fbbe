"""What takes the disk, and which of it can be removed."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vidgraph.cache.pool import KEPT_FORMAT, UNFINISHED, note_of
from vidgraph.cache.uses import Uses
from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder

GROUPS = {
    "unused": "Made with other settings or videos than the last run's.",
    "undecided": "The last run failed or was partial, so your settings may need these.",
    "unfinished": "Checkpoints and half-done shards. Without them, that work starts again.",
    "frames": "Sampled frames. They are sampled again if an extractor needs them.",
    "released": "Nothing. It is accepted for the scripts that name it.",
}
_KEY = "[0-9a-f]" * 16


@dataclass(frozen=True)
class Item:
    group: str
    key: str  # Empty if only its group names it.
    about: str
    paths: tuple[Path, ...]

    @property
    def time(self) -> float:
        return self.paths[0].stat().st_mtime


def stored(results: Path) -> dict[str, int]:
    """Returns bytes by folder. A file with several links counts once, and not under `kept`."""
    roots = dataset_folders(results)
    inner = [p for root in roots for p in sorted([*root.glob("stores/*/"), *root.glob("[!.]*/")])]
    inner.sort(key=lambda path: (path.name == "kept", path.name == "stores"))
    return _sizes([*inner, results])


def cached() -> dict[str, int]:
    """Returns bytes by folder of the shared cache, which only the user may delete from."""
    cache = cache_folder()
    others = sorted(folder for folder in cache.glob("*/") if folder.name != "envs")
    return _sizes([*sorted(cache.glob("envs/*/")), *others])


def freed_by(items: Iterable[Item]) -> int:
    """Returns the bytes of the files whose every link goes."""
    files = dict(pair for item in items for path in item.paths for pair in _files(path))
    links = Counter((s.st_ino, s.st_nlink, s.st_size) for s in files.values())
    return sum(size for (_, total, size), count in links.items() if count >= total)


def removable(results: Path) -> list[Item]:
    return [item for root in dataset_folders(results) for item in _items(root)]


def dataset_folders(results: Path) -> list[Path]:
    return sorted(
        {path.parent for name in ("kept", "stores") for path in results.glob(f"*/{name}")}
    )


def _items(root: Path) -> Iterator[Item]:
    kept, uses = root / "kept", Uses(root)
    for folder in sorted(kept.glob(f"*/{_KEY}/")):
        kind = folder.parent.name
        about = f"{root.name} {kind} {_settings(folder)}"
        if progress := [*folder.glob(f"{UNFINISHED}/*"), *folder.glob(".unfinished-*")]:
            yield Item("unfinished", f"{folder.name[:15]}u", about, tuple(progress))
        parts = sorted(folder.glob("[!.]*.h5"))
        results = parts if parts or (folder / UNFINISHED).exists() else [folder]
        if not (unused := [result for result in results if result not in uses.results]):
            continue
        if unused != results:
            about += " (videos that are gone or replaced)"
        elif not (parts and progress):
            unused = [folder, note_of(folder)]
        # Only a classifier that is yet to be trained would read its examples.
        complete = uses.is_complete("networks" if kind == "relation-examples" else kind)
        yield Item("unused" if complete else "undecided", folder.name, about, tuple(unused))
    for folder in sorted(root.glob("checkpoints/*/*/*")):
        yield Item("unfinished", folder.name, str(folder.parent), (folder,))
    if frames := [f for f in (root / "stores/frames", kept / "frames") if any(f.rglob("*.h5"))]:
        yield Item("frames", "", root.name, tuple(frames))


def _settings(folder: Path) -> str:
    with suppress(VidgraphError):
        settings = KEPT_FORMAT.read(note_of(folder))["settings"]
        return json.dumps(settings, ensure_ascii=False).replace('"', "")
    return ""


def _files(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    names = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return ((file, file.lstat()) for file in ([path] if path.is_file() else names))


def _sizes(folders: Iterable[Path]) -> dict[str, int]:
    seen, sizes = set[int](), {}
    for folder in folders:
        new = {s.st_ino: s.st_size for _, s in _files(folder) if s.st_ino not in seen}
        seen |= new.keys()
        sizes[str(folder)] = sum(new.values())
    return sizes
