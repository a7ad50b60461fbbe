"""What a family costs to train and to run, for the forecast of a dry run."""

from collections.abc import Mapping
from typing import NamedTuple

from vidgraph.features.extractors import FEATURE_WIDTH
from vidgraph.features.vlm.sizes import DEFAULT_SIZE, VlmSize


class Workload(NamedTuple):
    """The sizes of an average clip, and of the data's vocabulary."""

    frames: Mapping[str, float]  # By each stage that the model reads.
    time_steps: float
    regions: float  # Over all frames. 0 if the model reads none.
    vocabulary: int
    frame_pixels: float = 0.0
    vlm: VlmSize = DEFAULT_SIZE  # Of the model that `tokens.model` names.


class ModelCost(NamedTuple):
    encoding: float = 0.0  # GFLOP of a clip's forward pass,
    word: float = 0.0  # and of each word's.
    parameters: float = 0.0  # That a model folder stores.
    training_factor: int = 3  # A forward and a backward pass, in forward passes.
    decoding: float | None = None  # GFLOP of writing a caption, if not words times beams.


def word_model_cost(
    load: Workload, hidden: int, graph_width: int, graph_layers: int = 0, critic: int = 0
) -> ModelCost:
    """Estimate a word-level model. `critic` is its multiply-adds for each word.

    The operations fit D-LSG and HAST to a sixth. The parameters lie between theirs.
    """
    encoding = load.time_steps * hidden * (2 * FEATURE_WIDTH + 16 * hidden)
    region = graph_width * (2 / 3 * FEATURE_WIDTH + 2 * graph_layers * graph_width)
    encoding += load.regions * region
    word = hidden * (12 * hidden + 8 * graph_width + load.vocabulary) + critic
    parameters = 50 * hidden**2 + (11_000 + 1.5 * load.vocabulary) * hidden
    return ModelCost(2 * encoding / 1e9, 2 * word / 1e9, parameters)
