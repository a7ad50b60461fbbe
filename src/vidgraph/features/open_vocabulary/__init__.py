"""The detectors that find any phrase in a picture. Imports no torch."""

from dataclasses import dataclass
from typing import Any

from vidgraph.errors import VidgraphError


@dataclass(frozen=True)
class DetectorSpec:
    title: str
    detector: str  # A `Detector`, as "module:Class".
    min_score: float  # A phrase with no better box is unsupported. Each family has its own scale.


# By the `model_type` in a model's config.json.
DETECTORS = {
    "owlvit": DetectorSpec("OWL-ViT", "vidgraph.features.open_vocabulary.owl:Owl", 0.015),
    "owlv2": DetectorSpec("OWLv2", "vidgraph.features.open_vocabulary.owl:Owl", 0.1),
    "grounding-dino": DetectorSpec(
        "Grounding DINO", "vidgraph.features.open_vocabulary.dino:GroundingDino", 0.25
    ),
}


def detector_of(config: dict[str, Any], model: str) -> DetectorSpec:
    if (kind := str(config.get("model_type"))) not in DETECTORS:
        raise VidgraphError(
            f"{model} is a `{kind}` model, which vidgraph can't ask for a phrase's box. "
            f"Choose one of these families: {', '.join(d.title for d in DETECTORS.values())}."
        )
    return DETECTORS[kind]
