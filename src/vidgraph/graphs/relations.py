"""HAST's initial graph with outside knowledge: the regions that a classifier finds most related."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.graphs.band import best_neighbours, candidates, counted, transposed
from vidgraph.graphs.relation_classifier import (
    NO_RELATION,
    RelationClassifier,
    true_to_shape,
)
from vidgraph.io.store import Arrays


class RelationGraph:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.classifier = RelationClassifier.load(folder).to(device)

    @torch.no_grad()
    def neighbours(self, regions: Arrays, kept: int, min_score: float) -> np.ndarray:
        """[frame, region, kept], by the odds of a relation in either direction."""
        features = torch.from_numpy(regions["features"]).to(self.device, torch.float32)
        if features.shape[-1] != self.classifier.features:
            raise VidgraphError(
                f"{self.folder} was trained on {self.classifier.features}-d region features, but "
                f"these are {features.shape[-1]}-d. Train it through the detector that made them."
            )
        boxes = torch.from_numpy(regions["boxes"]).to(self.device)
        boxes = true_to_shape(boxes, *regions["size"].tolist())
        subjects, objects = self.classifier.roles(features)
        nodes = counted(regions, min_score, self.device)
        frames = zip(subjects, candidates(objects), boxes, candidates(boxes), strict=True)
        # A frame at a time, which bounds the pairs' hidden layer at [N, 3N, width].
        odds = torch.stack(
            [
                _log_odds(self.classifier(own[:, None], others, own_boxes[:, None], other_boxes))
                for own, others, own_boxes, other_boxes in frames
            ]
        )
        # A shirt is seldom a subject, but it is as related to its wearer as he is to it.
        return best_neighbours(torch.maximum(odds, transposed(odds)), nodes, kept)


def _log_odds(logits: Float[Tensor, "... relation"]) -> Float[Tensor, "..."]:
    """Ranks as the chance of any relation does, and doesn't round to 1."""
    return logits[..., NO_RELATION + 1 :].logsumexp(-1) - logits[..., NO_RELATION]
