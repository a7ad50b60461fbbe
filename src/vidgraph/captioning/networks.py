"""Makes a clip's features with the same networks and graphs as the workflow."""

import logging

import torch

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import load_extractor
from vidgraph.graphs.knn import knn_neighbours
from vidgraph.graphs.relations import RelationGraph
from vidgraph.io.store import Arrays
from vidgraph.models.inference import Extraction
from vidgraph.video.sampled import SampledClip

log = logging.getLogger(__name__)


class FeatureNetworks:
    def __init__(
        self, extraction: Extraction, stages: tuple[str, ...], device: torch.device
    ) -> None:
        """`stages` are the stores that the model reads."""
        self._extraction, self._knn, self._device = extraction, "knn" in stages, device
        self._relations = None
        if "relation" in stages:
            if extraction.relations is None:
                raise VidgraphError(
                    "The model folder lacks networks/relations. Copy the whole folder again."
                )
            self._relations = RelationGraph(extraction.relations, device)
        self._extractors = {}
        for stage, record in extraction.networks.items():
            log.info("Loading the %s network", stage)
            self._extractors[stage] = load_extractor(record, device)

    def features(self, sampled: Arrays) -> dict[str, Arrays]:
        """By stage, as the stores would hold them."""
        clip = SampledClip(sampled)
        features = {stage: network.extract(clip) for stage, network in self._extractors.items()}
        ranking = (self._extraction.kept_neighbours, self._extraction.min_region_score)
        if self._knn:
            neighbours = knn_neighbours(features["regions"], *ranking, self._device)
            features["knn"] = {"neighbours": neighbours}
        if self._relations:
            neighbours = self._relations.neighbours(features["regions"], *ranking)
            features["relation"] = {"neighbours": neighbours}
        return features
