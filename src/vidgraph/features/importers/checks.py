"""Checks that both importers make on what they read."""

from pathlib import Path

import h5py
import numpy as np

from vidgraph.errors import VidgraphError

Shape = tuple[int | str, ...]  # A name stands for any size.


class ClipFault(VidgraphError):
    """The release lacks one clip, or holds it damaged. The others can still be imported.

    An OSError with an `errno` is never one: it may pass, and says nothing about the clip.
    """


def open_hdf5(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if error.errno:
            raise
        raise VidgraphError(f"{path} is truncated, or is not HDF5. Download it again.") from error


def dataset(file: h5py.File, name: str, shape: Shape, kinds: str = "f") -> h5py.Dataset:
    """`kinds` are numpy's: `f` for floats."""
    found = file.get(name)
    if not isinstance(found, h5py.Dataset):
        raise VidgraphError(
            f"{file.filename} has no array `{name}` (it has: {', '.join(file) or 'none'}). "
            "Check that it is the release's own file."
        )
    check_array(f"{file.filename}: `{name}`", found, shape, kinds)
    return found


def check_array(
    place: object,
    array: np.ndarray | h5py.Dataset,
    shape: Shape,
    kinds: str = "f",
    fault: type[VidgraphError] = VidgraphError,
) -> None:
    fits = len(array.shape) == len(shape) and all(
        size > 0 if isinstance(wanted, str) else size == wanted
        for size, wanted in zip(array.shape, shape, strict=True)
    )
    if not fits or array.dtype.kind not in kinds:
        raise fault(
            f"{place} is {array.dtype} of shape {array.shape}, where "
            f"{'floats' if kinds == 'f' else 'numbers'} of shape ({', '.join(map(str, shape))}) "
            "are expected. Check that all the files are of one release."
        )


def read_row(array: h5py.Dataset, row: int) -> np.ndarray:
    place = f"{array.file.filename}: row {row} of `{array.name.lstrip('/')}`"
    try:
        values = np.asarray(array[row])
    except OSError as error:
        if error.errno:
            raise
        raise ClipFault(f"{place} is damaged. Download the file again.") from error
    if not np.isfinite(values).all():
        raise ClipFault(f"{place} holds NaN or infinity. Download the file again.")
    return values


def narrowed(features: np.ndarray, place: object) -> np.ndarray:
    """float16, for a store."""
    if not (np.abs(features) <= np.finfo(np.float16).max).all():
        raise ClipFault(
            f"{place} holds NaN, or values too large to be features. Download it again."
        )
    return features.astype(np.float16)


def check_counts(path: Path, has: tuple[int, int], frames: int, regions: int) -> None:
    """`has` is the release's frames a clip and regions a frame."""
    if frames != has[0]:
        raise VidgraphError(
            f"{path} has {has[0]} frames a clip, not {frames}. Set `sampling.frames: {has[0]}`."
        )
    if regions > has[1]:
        raise VidgraphError(
            f"{path} has {has[1]} regions a frame, not {regions}. "
            f"Set `regions.count` to {has[1]} or less."
        )
