"""Builds a shard's relation graphs."""

from functools import partial

from vidgraph.features.network_folder import folder_digest
from vidgraph.graphs.relations import RelationGraph
from vidgraph.graphs.shards import graph_shard
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.stages.shared import resumable


def run(
    dataset: str, shard: str, kept: int, min_score: float, lineage: str, machine: Machine
) -> None:
    layout = Layout(dataset)
    folder = layout.network("relations")
    settings = {"kept": kept, "min_score": min_score, "network": folder_digest(folder)}
    graph = RelationGraph(folder, choose_device(machine.device))
    neighbours = partial(graph.neighbours, kept=kept, min_score=min_score)
    out = resumable(layout.store("relation", shard), lineage)
    graph_shard(neighbours, settings, layout.store("regions", shard), out)
