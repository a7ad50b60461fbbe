"""What a family declares about itself, and the settings that several families share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from vidgraph.models.costs import ModelCost, Workload, word_model_cost
from vidgraph.settings.fields import setting

TEMPORAL = ("appearance", "motion")  # The stores with a feature for each time step.
_FREE = ("sweep", "options")  # Under these, `train` is not a recipe's.


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = setting(60, "Passes over the training captions.", 1)
    batch_size: int = setting(128, "Captions per step, over all GPUs and micro-batches.", 1)
    captions_per_clip: int = setting(8, "Captions of a clip that share one encoding.", 1)
    accumulate: int = setting(1, "Split each step into this many micro-batches, to save memory.", 1)
    learning_rate: float = setting(8e-4, "Adam's learning rate.", 0)
    beta1: float = setting(0.9, "Adam's β₁.", 0, 0.9999)
    beta2: float = setting(0.999, "Adam's β₂.", 0, 0.9999)
    decay: float = setting(1.0, "Learning rate factor, every `decay_every` epochs.", 0, 1)
    decay_every: int = setting(3, "Epochs between decays.", 1)
    halve_after: tuple[int, ...] = setting((), "Halve the learning rate after these epochs.")
    clip_norm: float | None = setting(None, "Maximum gradient norm.", 0)
    teacher_floor: float = setting(
        0.6, "Lowest probability of teacher forcing. 1 turns scheduled sampling off.", 0, 1
    )
    teacher_pace: float = setting(20.0, "k in that probability, k / (k + e^(epoch / k)).", 1)
    validate_every: int = setting(1, "Epochs between validations, which decode greedily.", 1)
    start_from: str | None = setting(None, "A model folder to fine-tune; new words are added.")
    continues: str | None = setting(None, "Start from this variant's weights, seed for seed.")
    keep_start: bool = setting(False, "Keep the initial weights if no epoch matches them.")
    clips_per_step: int | None = setting(
        None,
        "Batch by clips, in place of `batch_size`. An epoch then shows each clip once, with its "
        "next `captions_per_clip` captions.",
        1,
    )
    min_steps: int = setting(
        0, "Add epochs until there are this many updates. Setting `epochs` alone clears it.", 0
    )
    anneal: bool = setting(False, "Warm up for a tenth of the updates, then decay to 0.")
    objective: str = setting("likelihood", "What training optimises.")
    options: dict[str, Any] = setting(dict, "The objective's own settings.")


@dataclass(frozen=True)
class DecodeSettings:
    beam_size: int = setting(5, "Beam size; 1 is greedy.", 1, 64)
    length_penalty: float = setting(0.0, "Beams rank by log-probability / length^this.", 0)


@dataclass(frozen=True)
class TextSettings:
    max_words: int = setting(26, "Training captions are cut to this many words.", 1, 200)
    min_count: int = setting(2, "Rarer words are left out of the vocabulary.", 1)
    word_prior: bool = setting(False, "Initialise the output bias from word frequencies.")


@dataclass(frozen=True)
class NetworkSettings:
    hidden_width: int = setting(1024, "Width of the LSTMs, or of the transformer.", 2)
    dropout: float = setting(0.3, "Dropout rate.", 0, 0.95)


@dataclass(frozen=True)
class LstmSettings(NetworkSettings):
    word_width: int = setting(300, "Width of the word embedding.", 1)
    attention_width: int = setting(512, "Width of the decoder's attention.", 1)


@dataclass(frozen=True)
class NodeSettings:
    graph_width: int = setting(1024, "Width of the graph's nodes (D_g in D-LSG, l in HAST).", 1)
    mask_weak_regions: bool = setting(
        False, "Ignore regions that score at most `min_region_score`."
    )


@dataclass(frozen=True)
class BaseRecipe:
    """A family's recipe adds the settings that it reads, and no others: each one retrains it."""

    family: str = setting("dlsg", "A built-in family, or a class of your own as `file.py:Class`.")
    train: TrainSettings = setting(TrainSettings, "Training.")
    decode: DecodeSettings = setting(DecodeSettings, "Decoding. A change never retrains.")


@dataclass(frozen=True)
class WordRecipe(BaseRecipe):
    text: TextSettings = setting(TextSettings, "The vocabulary.")
    model: NetworkSettings = setting(NetworkSettings, "The network.")


AnyRecipe = TypeVar("AnyRecipe", bound=BaseRecipe)


def _usual_cost(recipe: BaseRecipe, load: Workload) -> ModelCost:
    if not isinstance(recipe, WordRecipe):
        return ModelCost()
    model = recipe.model
    graph_width = model.graph_width if isinstance(model, NodeSettings) else model.hidden_width
    return word_model_cost(load, model.hidden_width, graph_width)


@dataclass(frozen=True)
class FamilySpec(Generic[AnyRecipe]):
    settings: type[AnyRecipe]  # Its recipe.
    model: str  # Its TextCaptioner, as "module:Class".
    reads: Callable[[AnyRecipe], tuple[str, ...]]  # From a recipe to the stores that it reads.
    version: int = 1  # Bump it when the same settings and data give other weights.
    trains: bool = True
    grounds: bool = False
    pretrained: bool = False  # It knows its language before it has seen the data.
    large: bool = False  # One job fills a CPU machine: several at once would not fit its memory.
    # Whether a recipe uses each setting that it can switch off. The unused keep their defaults.
    uses: Callable[[AnyRecipe], Mapping[str, object]] = lambda recipe: {}
    cost: Callable[[AnyRecipe, Workload], ModelCost] = _usual_cost


def exact_epochs(written: Mapping[str, Any]) -> dict[str, Any]:
    """Clear the inherited `min_steps` wherever a config sets `train.epochs` alone."""
    nested = {key: value for key, value in written.items() if isinstance(value, Mapping)}
    values = {**written, **{k: exact_epochs(v) for k, v in nested.items() if k not in _FREE}}
    if "epochs" in nested.get("train", ()):
        values["train"] = {"min_steps": 0} | values["train"]
    return values
