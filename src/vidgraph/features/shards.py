"""Extracts one stage's features for one shard of the frames store."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.features.batching import Extractor
from vidgraph.features.extractors import load_extractor
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.files import digest
from vidgraph.io.store import Store
from vidgraph.io.store_writer import StoreWriter
from vidgraph.video.sampled import SampledClip

T = TypeVar("T")
REPORT_SECONDS = 60.0
log = logging.getLogger(__name__)


def extract_shard(
    record: NetworkRecord,
    frames: Path,
    out: Path,
    device: torch.device,
    extractor: Extractor | None = None,
) -> None:
    """Extracts only what an earlier attempt left undone. `extractor` saves loading it again."""
    sampled = Store([frames])
    # The digest stands for the weights and the classes, wherever their files lie.
    kept = {k: v for k, v in record.settings.items() if k not in ("weights", "class_names")}
    # Only the motion network reads the runs, so a new one leaves the other features alone.
    source = {k: v for k, v in sampled.settings.items() if k != "run" or record.stage == "motion"}
    settings = kept | {"network": record.digest, "frames_from": source}
    writer = StoreWriter(out, settings, {clip: digest(sampled.key(clip)) for clip in sampled})
    for clip, reason in sampled.failures.items():
        writer.fail(clip, reason)
    if missing := writer.missing():
        log.info("Extracting %d of %d clips", len(missing), len(sampled))
        _extract(extractor or load_extractor(record, device), sampled, missing, writer)
    writer.finish()


def _extract(extractor: Extractor, sampled: Store, clips: list[str], writer: StoreWriter) -> None:
    def prepare() -> Iterator[tuple[tuple[str, SampledClip], Tensor]]:
        for name in clips:
            clip = SampledClip(sampled[name])
            try:
                for prepared in extractor.inputs(clip):
                    yield (name, clip), prepared
            except OSError as error:  # Pillow's, for a JPEG that it can't decode.
                raise VidgraphError(
                    f"{sampled.files[0].path}: the frames of {name} are damaged. Delete it and "
                    "the `.resume` folder beside it, and run again to remake it."
                ) from error

    with closing(_ahead(prepare(), 2 * extractor.batch_size)) as stream:
        by_clip = groupby(stream, key=itemgetter(0))
        reported = time.monotonic()
        for done, ((name, clip), items) in enumerate(by_clip):
            if time.monotonic() - reported > REPORT_SECONDS:
                log.info("%d of %d clips done", done, len(clips))
                reported = time.monotonic()
            try:
                features = extractor.extract(clip, map(itemgetter(1), items))
            except VidgraphError as error:
                writer.save()
                raise VidgraphError(f"Stopped at the clip {name}. {error}") from error
            writer.add(name, features)


def _ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """`items`, made in another thread and at most `depth` early, so that memory stays flat."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
