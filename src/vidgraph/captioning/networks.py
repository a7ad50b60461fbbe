"""Makes a clip's features with the same networks and graphs as the workflow."""

import logging
from dataclasses import replace
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import load_extractor
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.graphs import GRAPHS
from vidgraph.graphs.knn import knn_neighbours
from vidgraph.graphs.relations import RelationGraph
from vidgraph.io.store import Arrays
from vidgraph.models.card import NETWORKS
from vidgraph.models.inference import TrainedModel
from vidgraph.video.sampled import SampledClip

log = logging.getLogger(__name__)


def network_record(model: Path, stage: str) -> NetworkRecord:
    record = NetworkRecord.load(model / NETWORKS / f"{stage}.json")
    return replace(record, folder=model / record.folder)


class FeatureNetworks:
    def __init__(self, model: TrainedModel, folder: Path, kept_neighbours: int) -> None:
        self._model, self._ranking = model, (kept_neighbours, model.card.min_region_score)
        self._relations = None
        if "relation" in model.stages:
            if not (relations := folder / NETWORKS / "relations").is_dir():
                raise VidgraphError(
                    "The model folder lacks networks/relations. Copy the whole folder again."
                )
            self._relations = RelationGraph(relations, model.device)
        self._extractors = {}
        for stage in (stage for stage in model.stages if stage not in GRAPHS):
            log.info("Loading the %s network", stage)
            self._extractors[stage] = load_extractor(network_record(folder, stage), model.device)

    def features(self, sampled: Arrays) -> dict[str, Arrays]:
        """By stage, as the stores would hold them."""
        clip = SampledClip(sampled)
        features = {stage: network.extract(clip) for stage, network in self._extractors.items()}
        if "knn" in self._model.stages:
            neighbours = knn_neighbours(features["regions"], *self._ranking, self._model.device)
            features["knn"] = {"neighbours": neighbours}
        if self._relations:
            neighbours = self._relations.neighbours(features["regions"], *self._ranking)
            features["relation"] = {"neighbours": neighbours}
        return features
