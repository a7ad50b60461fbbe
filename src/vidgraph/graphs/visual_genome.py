"""Reads Visual Genome's `relationships.json` as a stream, and finds its images."""

import codecs
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ijson
import numpy as np
from jaxtyping import Float

from vidgraph.corpus.locate import files_under
from vidgraph.errors import VidgraphError

_LAYOUT = (
    "`relations.folder` must hold Visual Genome's relationships.json and its unpacked images "
    "(images.zip and images2.zip)."
)


@dataclass(frozen=True)
class RelatedImage:
    id: str
    path: Path
    predicates: tuple[str, ...]
    boxes: Float[np.ndarray, "relationship 2 4"]  # Subject and object; x1, y1, x2, y2 in pixels.


def read_visual_genome(folder: Path, max_images: int | None = None) -> list[RelatedImage]:
    """The first images that have a relationship. Of the file's 700 MB, only these fields stay."""
    annotations = folder / "relationships.json"
    if not annotations.is_file():
        raise VidgraphError(f"{annotations} does not exist.\n{_LAYOUT}")
    entries = list(itertools.islice(_entries(annotations), max_images))
    if not entries:
        raise VidgraphError(f"{annotations} lists no relationship.\n{_LAYOUT}")
    files = _image_files(folder)
    if absent := [id_ for id_, _, _ in entries if id_ not in files]:
        raise VidgraphError(
            f"{folder} lacks {len(absent)} of the {len(entries)} images in {annotations.name}, "
            f"such as {absent[0]}.jpg.\n{_LAYOUT}"
        )
    return [RelatedImage(id_, Path(files[id_]), names, boxes) for id_, names, boxes in entries]


def _entries(path: Path) -> Iterator[tuple[str, tuple[str, ...], np.ndarray]]:
    number = 1
    try:
        with path.open("rb") as stream:
            if stream.read(3) != codecs.BOM_UTF8:
                stream.seek(0)
            for entry in ijson.items(stream, "item", use_float=True):
                if relationships := entry["relationships"]:
                    predicates = tuple(_predicate(r["predicate"]) for r in relationships)
                    boxes = [(_box(r["subject"]), _box(r["object"])) for r in relationships]
                    yield str(entry["image_id"]), predicates, np.array(boxes, np.float32)
                number += 1
    except OSError as error:
        raise VidgraphError(f"{path}: {error.strerror}.") from error
    except (ijson.JSONError, UnicodeDecodeError) as error:
        raise VidgraphError(
            f"{path}, entry {number}: cut short, or not JSON in UTF-8. Download it again."
        ) from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else "a value of the wrong kind"
        raise VidgraphError(
            f"{path}, entry {number}: {fault}. An entry has `image_id` and `relationships`; each "
            "of those has a `predicate`, and a `subject` and an `object` with x, y, w and h."
        ) from error


def _predicate(text: str) -> str:
    """The annotators wrote `ON`, `on` and `on `."""
    return sys.intern(" ".join(text.lower().split()))


def _box(entry: dict[str, Any]) -> tuple[float, ...]:
    x, y, width, height = (float(entry[key]) for key in "xywh")
    return x, y, x + width, y + height


def _image_files(folder: Path) -> dict[str, str]:
    """By id, in any subfolder: people merge and rename VG_100K and VG_100K_2, or link to them."""
    files: dict[str, str] = {}
    for name in files_under(folder, hidden=True):
        stem, _, suffix = name.rpartition("/")[2].rpartition(".")
        if suffix.lower() in ("jpg", "jpeg", "png"):
            files.setdefault(stem, f"{folder}/{name}")
    return files
