"""Writes a store so that a killed job, or a rerun with a few new clips, repeats no work."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.io.files import atomic, remove
from vidgraph.io.store import STORE_FORMAT, Arrays, StoreFile

SAVE_EVERY_SECONDS = 10.0
SAVE_EVERY_BYTES = 64 << 20


def half(features: np.ndarray, clip: str) -> np.ndarray:
    """float16, which would turn a large value into infinity without a word."""
    with np.errstate(over="ignore"):
        narrowed = features.astype(np.float16)
    if not np.isfinite(narrowed).all():
        raise VidgraphError(
            f"The features of {clip} are NaN or too large for half precision. "
            "Check that the weights belong to the configured model."
        )
    return narrowed


class StoreWriter:
    """Takes the entries in `keys` (id -> what it is made from) that it lacks, in any order.

    Progress lies in a hidden folder beside the store. Snakemake deletes a job's output before it
    reruns, so that folder also keeps a hard link to the finished store, which costs no space.
    """

    def __init__(self, path: Path, settings: dict[str, Any], keys: Mapping[str, str]) -> None:
        self.path, self.keys = path, keys
        self.settings = json.loads(json.dumps(settings))
        self.failures: dict[str, str] = {}
        self._folder = path.parent / ".resume" / path.stem
        self._saved: dict[str, tuple[StoreFile, int]] = {}
        self._waiting: dict[str, Arrays] = {}
        self._last_save = time.monotonic()
        for part in sorted(self._folder.glob("[!.]*.h5")):
            with suppress(VidgraphError):  # A damaged part's entries are simply made again.
                self._adopt(StoreFile(part))

    def _adopt(self, part: StoreFile) -> None:
        if part.settings == self.settings:
            for row, (id_, key) in enumerate(zip(part.ids, part.keys, strict=True)):
                if self.keys.get(id_) == key:
                    self._saved[id_] = (part, row)

    def missing(self) -> list[str]:
        done = self._saved.keys() | self._waiting.keys() | self.failures.keys()
        return [id_ for id_ in self.keys if id_ not in done]

    def add(self, id_: str, arrays: Arrays) -> None:
        """Arrays have at least one axis, and only the first may differ between entries."""
        self._waiting[id_] = arrays
        size = sum(array.nbytes for entry in self._waiting.values() for array in entry.values())
        if size > SAVE_EVERY_BYTES or time.monotonic() - self._last_save > SAVE_EVERY_SECONDS:
            self.save()

    def fail(self, id_: str, reason: str) -> None:
        self.failures[id_] = reason

    def save(self) -> None:
        if waiting := self._waiting:
            part = self._folder / f"{uuid.uuid4().hex}.h5"
            shapes = {id_: {n: a.shape for n, a in entry.items()} for id_, entry in waiting.items()}
            self._write(part, shapes, lambda id_, name: waiting[id_][name])
            self._adopt(StoreFile(part))
        self._waiting, self._last_save = {}, time.monotonic()

    def finish(self) -> None:
        if missing := self.missing():
            raise RuntimeError(f"{self.path} lacks {missing[0]}")
        self.save()
        saved = {id_: self._saved[id_] for id_ in self.keys if id_ not in self.failures}
        shapes = {i: {n: f.shape(row, n) for n in f.columns} for i, (f, row) in saved.items()}
        self._write(self.path, shapes, lambda id_, name: saved[id_][0].read(saved[id_][1], name))
        stale = list(self._folder.glob("*"))
        with suppress(OSError):  # Without hard links, a rerun starts the shard afresh.
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{uuid.uuid4().hex}.h5").hardlink_to(self.path)
        for part in stale:
            remove(part)

    def _write(
        self,
        path: Path,
        shapes: dict[str, dict[str, tuple[int, ...]]],
        read: Callable[[str, str], np.ndarray],
    ) -> None:
        ids = list(shapes)
        # Through a Python file, a full disk is an ordinary OSError rather than a crash in HDF5.
        with atomic(path) as draft, draft.open("w+b") as stream, h5py.File(stream, "w") as file:
            file.attrs.update(STORE_FORMAT.header | {"settings": json.dumps(self.settings)})
            file["failures"] = json.dumps(self.failures)
            file["ids"] = np.array(ids, dtype=h5py.string_dtype())
            file["keys"] = np.array([self.keys[id_] for id_ in ids], dtype=h5py.string_dtype())
            values, offsets = file.create_group("values"), file.create_group("offsets")
            for name in shapes[ids[0]] if ids else ():
                ends = np.cumsum([0, *(shapes[id_][name][0] for id_ in ids)])
                first = read(ids[0], name)
                column = values.create_dataset(name, (ends[-1], *first.shape[1:]), first.dtype)
                offsets[name] = ends
                for row, id_ in enumerate(ids):
                    column[ends[row] : ends[row + 1]] = read(id_, name)
