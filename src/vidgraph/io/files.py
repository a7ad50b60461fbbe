"""Files that appear whole or not at all, and that carry their format's version."""

import errno
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError, disk_full_explained


def cache_folder() -> Path:
    """Where environments and weights live, shared by all of a user's projects."""
    if chosen := os.environ.get("VIDGRAPH_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vidgraph"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path at which to write a file or folder, and renames it to `path` on success."""
    draft = path.with_name(f".unfinished-{path.name}")
    try:
        with disk_full_explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            remove(draft)
            yield draft
            if draft.is_dir():
                remove(path)
            draft.replace(path)
    finally:
        if draft.exists():
            remove(draft)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def link_tree(source: Path, target: Path) -> None:
    """A copy that takes no room where hard links work. Hidden files are left out."""
    shutil.copytree(source, target, copy_function=link_or_copy, ignore=shutil.ignore_patterns(".*"))


def digest(value: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    if path.is_fifo() or path.is_char_device():  # Reading one might never end.
        raise OSError(errno.EINVAL, "It is a pipe or a device, and not a file", str(path))
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def weights_digest(file: Path) -> str:
    """`file_digest`, worked out once in a process for as long as the file stays the same."""
    return _digest_when(file.resolve(), file.stat().st_ctime_ns)


@cache
def _digest_when(file: Path, changed: int) -> str:
    return file_digest(file)


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the newest version of it that this release knows."""

    name: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"vidgraph-{self.name}", "version": self.version}

    def check(self, path: Path, header: Any) -> None:
        if not isinstance(header, dict) or header.get("format") != self.header["format"]:
            raise VidgraphError(f"{path} is not a vidgraph {self.name} file. Check the path.")
        if int(header["version"]) > self.version:
            raise VidgraphError(
                f"{path} has {self.name} format {header['version']}, but this release reads "
                f"up to {self.version}. Upgrade vidgraph to open it."
            )

    def write(self, path: Path, content: dict[str, Any], indent: int | None = None) -> None:
        write_text(path, json.dumps(self.header | content, indent=indent, allow_nan=False) + "\n")

    def read(self, path: Path) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise VidgraphError(f"{path}: {error.strerror}. Check the path.") from error
        except ValueError as error:
            raise VidgraphError(
                f"{path} is damaged ({error}). Delete it and run again to remake it."
            ) from error
        self.check(path, content)
        return {key: value for key, value in content.items() if key not in self.header}


def is_ours(path: Path) -> bool:
    """Whether it starts as the files that `Format` writes do."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return bool(re.match(rb'\{\s*"format":\s*"vidgraph-', stream.read(64)))
