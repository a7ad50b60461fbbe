"""Builds a shard's KNN graphs."""

from functools import partial

from vidgraph.graphs.knn import knn_neighbours
from vidgraph.graphs.shards import graph_shard
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.stages.shared import resumable


def run(
    dataset: str, shard: str, kept: int, min_score: float, lineage: str, machine: Machine
) -> None:
    layout, settings = Layout(dataset), {"kept": kept, "min_score": min_score}
    device = choose_device(machine.device)
    neighbours = partial(knn_neighbours, kept=kept, min_score=min_score, device=device)
    out = resumable(layout.store("knn", shard), lineage)
    graph_shard(neighbours, settings, layout.store("regions", shard), out)
