"""Reads stores: HDF5 files in which each clip's arrays lie in one piece.

A file holds `ids`, `keys` (what each entry was made from), and for each array `values/<name>`,
all entries joined along the first axis, with `offsets/<name>`.
`failures` says why a clip is absent, and `omitted` has the keys of clips that nothing needed.
"""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format

STORE_FORMAT = Format("store", 1)
Arrays = dict[str, np.ndarray]


class _Column:
    def __init__(self, file: h5py.File, name: str) -> None:
        values, self.offsets = file["values"][name], file["offsets"][name][:]
        self.position = values.id.get_offset() or 0  # Of its first byte in the file.
        self.dtype, self.row_shape = values.dtype, values.shape[1:]

    def start(self, row: int, item: int = 0) -> int:
        item_bytes = math.prod(self.row_shape) * self.dtype.itemsize
        return self.position + (int(self.offsets[row]) + item) * item_bytes


class StoreFile:
    """One shard. It keeps no handle, so threads and processes can share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with h5py.File(path, "r", locking=False) as file:
                STORE_FORMAT.check(path, dict(file.attrs))
                self.settings: dict[str, Any] = json.loads(file.attrs["settings"])
                self.failures: dict[str, str] = json.loads(file["failures"][()])
                omitted = file["omitted"][()] if "omitted" in file else "{}"
                self.omitted: dict[str, str] = json.loads(omitted)
                self.ids: list[str] = list(file["ids"].asstr()[:])
                self.keys: list[str] = list(file["keys"].asstr()[:])
                self.columns = {name: _Column(file, name) for name in file["values"]}
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            raise self._damaged() from error

    def _damaged(self) -> VidgraphError:
        return VidgraphError(
            f"{self.path} is missing, truncated or damaged. Delete it and run again to remake it."
        )

    def shape(self, row: int, name: str) -> tuple[int, ...]:
        column = self.columns[name]
        return (int(column.offsets[row + 1] - column.offsets[row]), *column.row_shape)

    def read(self, row: int, name: str, out: np.ndarray | None = None) -> np.ndarray:
        """Reads straight from the file into `out`, which spares h5py's lock and a copy."""
        column = self.columns[name]
        if out is None:
            out = np.empty(self.shape(row, name), column.dtype)
        if out.size:
            self._fill({column.start(row): out})
        return out

    def read_starts(self, row: int, name: str, outs: Iterable[np.ndarray]) -> None:
        """Of each item along the first axis, only as much as its `out` holds."""
        column = self.columns[name]
        self._fill({column.start(row, item): out for item, out in enumerate(outs) if out.size})

    def _fill(self, outs: Mapping[int, np.ndarray]) -> None:
        with self.path.open("rb", buffering=0) as stream:
            for start, out in outs.items():
                if os.preadv(stream.fileno(), [out.data.cast("B")], start) != out.nbytes:
                    raise self._damaged()


class Store(Mapping[str, Arrays]):
    """The shards of one stage, by clip id."""

    def __init__(self, paths: Iterable[Path], expected: Mapping[str, Any] | None = None) -> None:
        self.files = [StoreFile(path) for path in paths]
        self.settings = self.files[0].settings
        for file in self.files:
            wanted = {**self.settings, **(expected or {})}
            changed = [key for key, value in wanted.items() if file.settings.get(key) != value]
            if changed:
                raise VidgraphError(
                    f"{file.path} was made with other settings ({', '.join(changed)}). "
                    "Delete it and run again to remake it."
                )
        self.failures = {k: v for file in self.files for k, v in file.failures.items()}
        self.omitted = {k: v for file in self.files for k, v in file.omitted.items()}
        self._places = {id_: (file, row) for file in self.files for row, id_ in enumerate(file.ids)}

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __contains__(self, clip: object) -> bool:
        return clip in self._places

    def __getitem__(self, clip: str) -> Arrays:
        file, row = self._places[clip]
        return {name: file.read(row, name) for name in file.columns}

    def require_whole(self) -> None:
        """Files that omit clips are deleted, so that the next run makes them for what it needs."""
        if short := [file.path for file in self.files if file.omitted]:
            for path in short:
                path.unlink(missing_ok=True)
            raise VidgraphError(
                f"{short[0]} leaves out clips that an earlier run didn't need, and is now deleted. "
                "Run the same command again."
            )

    def key(self, clip: str) -> str:
        file, row = self._places[clip]
        return file.keys[row]

    def shape(self, clip: str, name: str) -> tuple[int, ...]:
        file, row = self._places[clip]
        return file.shape(row, name)

    def read(self, clip: str, name: str, out: np.ndarray | None = None) -> np.ndarray:
        file, row = self._places[clip]
        return file.read(row, name, out)

    def stack_starts(
        self, clips: list[str], name: str, counts: np.ndarray, width: int
    ) -> np.ndarray:
        """[clip, frame, width, ...]: the first `counts` [clip, frame] of each frame, then zeros."""
        column = self._places[clips[0]][0].columns[name]
        batch = np.zeros((*counts.shape, width, *column.row_shape[1:]), column.dtype)
        for clip, frames, own in zip(clips, batch, counts, strict=True):
            file, row = self._places[clip]
            file.read_starts(row, name, (f[:n] for f, n in zip(frames, own, strict=True)))
        return batch

    def stack(self, clips: list[str], name: str) -> np.ndarray:
        """[clip, longest, ...], padded with zeros."""
        shapes = [self.shape(clip, name) for clip in clips]
        dtype = self._places[clips[0]][0].columns[name].dtype
        batch = np.empty((len(clips), *max(shapes)), dtype)
        for clip, shape, slot in zip(clips, shapes, batch, strict=True):
            self.read(clip, name, slot[: shape[0]])
            slot[shape[0] :] = 0
        return batch
