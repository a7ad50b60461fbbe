"""A model's graph over a clip's best regions, as a prediction stores it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

GRAPH_TITLES = {"initial_graph": "Before refinement", "refined_graph": "After refinement"}


@dataclass(frozen=True)
class RegionGraph:
    boxes: np.ndarray  # [frame, n, 4]
    names: list[list[str]]  # [frame][n]
    # By a key of GRAPH_TITLES: [frame, n, 3, n], to frames f-1, f and f+1, without self-loops.
    edges: dict[str, np.ndarray]

    @classmethod
    def of(cls, insights: dict[str, Any]) -> "RegionGraph | None":
        if "regions" not in insights or not GRAPH_TITLES.keys() & insights.keys():
            return None
        boxes = np.array(insights["regions"]["boxes"], float)
        frames, n, _ = boxes.shape
        edges = {}
        for key in filter(insights.__contains__, GRAPH_TITLES):
            edges[key] = np.array(insights[key], float).reshape(frames, n, 3, n)
            edges[key][:, range(n), 1, range(n)] = 0
        return cls(boxes, insights["regions"]["names"], edges)

    @property
    def connected(self) -> np.ndarray:
        """[frame, n]: False for padded and masked regions, which have no edges."""
        either = sum(self.edges.values(), np.zeros(1)) > 0
        connected = either.any(axis=(2, 3))
        reached = either.any(axis=1)
        connected |= reached[:, 1]
        connected[:-1] |= reached[1:, 0]
        connected[1:] |= reached[:-1, 2]
        return connected

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[..., :2] + self.boxes[..., 2:]) / 2
