"""HAST's initial graphs. The table imports no torch or numpy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraphSpec:
    module: str
    version: int  # Bump it when the neighbours change, or the training, or a default.
    trained: bool = False  # It reads a classifier that the run trains on `relations`.


GRAPHS = {
    "knn": GraphSpec("vidgraph.graphs.knn", version=1),
    "relation": GraphSpec("vidgraph.graphs.relations", version=1, trained=True),
}
