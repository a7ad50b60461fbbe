"""What takes the disk, and which of it today's results don't stand on."""

import filecmp
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder
from vidgraph.io.pool import KEPT_FORMAT, UNFINISHED, note_of
from vidgraph.runtime.job import JOBS_FOLDER

GROUPS = {
    "unused": "Made with other settings or videos than the last run's.",
    "undecided": "The last run broke off, and may need these. Finish it, or remove them by key.",
    "unfinished": "Checkpoints and half-done shards. Without them, that work starts again.",
    "frames": "Sampled frames. They are sampled again if an extractor needs them.",
    "released": "Links to the results of vidgraph 0.1. A finished run has taken what it needs.",
}
_OUTPUTS = ("stores", "trained", "networks", "generated")


@dataclass(frozen=True)
class Item:
    group: str
    key: str
    about: str
    paths: tuple[Path, ...]

    @property
    def time(self) -> float:
        return self.paths[0].stat().st_mtime


def stored(results: Path) -> dict[str, int]:
    """Bytes by folder. A file with several links counts once, and not under `kept`."""
    roots = _datasets(results)
    inner = [p for root in roots for p in sorted([*root.glob("stores/*/"), *root.glob("[!.]*/")])]
    inner.sort(key=lambda path: (path.name == "kept", path.name == "stores"))
    return _sizes([*inner, results])


def cached() -> dict[str, int]:
    """Other projects may use these, and they come again when needed, so the user deletes them."""
    cache = cache_folder()
    return _sizes([*sorted(cache.glob("envs/*/")), cache / "networks", cache / "downloads"])


def freed_by(items: Iterable[Item]) -> int:
    """Only files whose every link goes."""
    files = dict(pair for item in items for path in item.paths for pair in _files(path))
    links = Counter((s.st_ino, s.st_nlink, s.st_size) for s in files.values())
    return sum(size for (_, total, size), count in links.items() if count >= total)


def removable(results: Path) -> list[Item]:
    return [item for root in _datasets(results) for item in _items(root)]


def _datasets(results: Path) -> list[Path]:
    return sorted(
        {path.parent for name in ("kept", "stores") for path in results.glob(f"*/{name}")}
    )


def _items(root: Path) -> Iterator[Item]:
    jobs, kept = root.parent / JOBS_FOLDER, root / "kept"
    broken = [*jobs.glob(f"*/{root.name}.error"), *jobs.glob(f"*/{root.name}/**/*.error")]
    outputs = [file for name in _OUTPUTS for file, _ in _files(root / name)]
    by_size: dict[int, list[Path]] = {}
    for file in outputs:
        by_size.setdefault(file.stat().st_size, []).append(file)

    def in_use(file: Path) -> bool:
        """An output is a link to it, or a copy where the file system has no links."""
        alike = by_size.get(file.stat().st_size, [])
        copies = (filecmp.cmp(file, f, shallow=False) for f in alike if f.stat().st_nlink == 1)
        return any(map(file.samefile, alike)) or any(copies)

    for folder in sorted(kept.glob("*/[!.]*/")):
        if folder.parent.name == "released":
            continue
        about = f"{root.name} {folder.parent.name} {_settings(folder)}"
        if progress := [*folder.glob(f"{UNFINISHED}/*"), *folder.glob(".unfinished-*")]:
            yield Item("unfinished", f"{folder.name[:15]}u", about, tuple(progress))
        parts = sorted(folder.glob("[!.]*.h5"))
        if folder.parent.name == "relation-examples":
            unused = parts  # The classifier is kept, and only other settings would read these.
        elif parts or (folder / UNFINISHED).exists():
            unused = [part for part in parts if not in_use(part)]
            about += " (videos that are gone or replaced)" * (len(unused) < len(parts))
        else:
            unused = [] if all(in_use(file) for file, _ in _files(folder)) else [folder]
        if unused:
            whole = unused == [folder] or (unused == parts and not progress)
            paths = (folder, note_of(folder)) if whole else tuple(unused)
            yield Item("undecided" if broken else "unused", folder.name, about, paths)
    for folder in sorted(root.glob("checkpoints/*/*/*")):
        yield Item("unfinished", folder.name, str(folder.parent), (folder,))
    if broken:
        yield Item("unfinished", "", f"{root.name}: the note that its run broke off", tuple(broken))
    frames = [root / "stores/frames", kept / "frames", kept / "released/stores/frames"]
    if frames := [folder for folder in frames if any(folder.rglob("*.h5"))]:
        yield Item("frames", "", root.name, tuple(frames))
    if (kept / "released").exists():
        yield Item("released", "", root.name, (kept / "released",))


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
