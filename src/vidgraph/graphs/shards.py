"""Turns a shard of regions into a shard of initial graphs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vidgraph.io.store import Arrays, Store
from vidgraph.io.store_writer import StoreWriter


def graph_shard(
    neighbours: Callable[[Arrays], np.ndarray], settings: dict[str, Any], regions: Path, out: Path
) -> None:
    """`settings` hold all that `neighbours` depends on, such as the digest of a classifier."""
    source = Store([regions])
    keys = {clip: source.key(clip) for clip in source}
    writer = StoreWriter(out, settings | {"regions": source.settings}, keys)
    for clip, reason in source.failures.items():
        writer.fail(clip, reason)
    for clip in writer.missing():
        writer.add(clip, {"neighbours": neighbours(source[clip])})
    writer.finish()
