"""A variant's recipe: a model family and its settings. The defaults are D-LSG's on MSVD."""

from dataclasses import dataclass
from typing import Any, Literal

from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class TextSettings:
    max_words: int = setting(26, "Training captions are cut here. References never are.", 1, 200)
    min_count: int = setting(2, "Uses in the training split that a word needs.", 1)


@dataclass(frozen=True)
class ModelSettings:
    word_width: int = setting(300, "Width of the word embedding.", 1)
    hidden_width: int = setting(1024, "Width of the LSTMs, or of the transformer.", 2)
    graph_width: int = setting(1024, "Width of the graph's nodes (D_g in D-LSG, l in HAST).", 1)
    attention_width: int = setting(512, "Width of the decoder's attention.", 1)
    dropout: float = setting(0.3, "Dropout rate.", 0, 0.95)
    conditional_graph: bool = setting(True, "D-LSG: pass regions to the frames (Eq. 3).")
    latent_aggregation: bool = setting(True, "D-LSG: sum frames up as visual words (Eq. 4).")
    visual_words: int = setting(8, "D-LSG: K.", 1)
    mask_weak_regions: bool = setting(False, "Ignore regions up to `min_region_score`.")
    position_width: int = setting(300, "HAST: width of a region's position (Eq. 1).", 1)
    temporal_layers: int = setting(2, "HAST and its baselines: layers of the BiLSTM.", 1)
    hierarchy: bool = setting(True, "HAST: attend to frames, then to regions (Eq. 6 to 8).")
    transformer_layers: int = setting(2, "Layers of `zhou-gvd` and `masked-transformer`.", 1)
    transformer_heads: int = setting(6, "Their attention heads.", 1)
    transformer_dropout: float = setting(0.2, "Dropout rate inside their layers.", 0, 0.95)
    options: dict[str, Any] = setting(dict, "Free settings, for a model class of your own.")


@dataclass(frozen=True)
class GraphSettings:
    initial: Literal["knn", "relation"] | None = setting(None, "HAST's initial graph, if any.")
    neighbours: int = setting(10, "p: neighbours of a node in the initial graph.", 1)
    refine: bool = setting(True, "Learn the implicit graph (Eq. 2 to 4).")
    heads: int = setting(5, "m in Eq. 2.", 1)
    threshold: float = setting(0.4, "ε in Eq. 3.", 0, 1)
    initial_weight: float = setting(0.8, "λ in Eq. 4.", 0, 1)
    layers: int = setting(3, "Layers of the GCN (Eq. 5).", 0)


@dataclass(frozen=True)
class CriticSettings:
    enabled: bool = setting(False, "Train with D-LSG's validator (Algorithm 1).")
    width: int = setting(512, "Width of its 1D CNN.", 1)
    blocks: int = setting(1, "Residual blocks of its 1D CNN.", 1)
    selected_words: int = setting(3, "K′ in Eq. 7; at most K are taken.", 1)
    steps: int = setting(5, "Critic steps to a generator step.", 1)
    penalty: float = setting(10.0, "λ in Eq. 10.", 0)
    weight: float = setting(0.01, "β in Eq. 11.", 0)
    first_rate: float = setting(2e-4, "Its learning rate at the first step.", 0)
    last_rate: float = setting(8e-4, "Its learning rate at the last step.", 0)


@dataclass(frozen=True)
class LossSettings:
    region_attention: float = setting(0.04, "λ_a in HAST's Eq. 10: the loss on β.", 0)
    frame_attention: float = setting(0.08, "λ_b: the loss on α.", 0)
    classification: float = setting(0.5, "λ_c: the loss on the regions' classes.", 0)


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = setting(60, "Passes over the training captions.", 1)
    batch_size: int = setting(128, "Captions a step, over all GPUs and accumulated parts.", 1)
    captions_per_clip: int = setting(8, "Captions of a clip that share one encoding.", 1)
    accumulate: int = setting(1, "Split each step into this many parts, to save memory.", 1)
    learning_rate: float = setting(8e-4, "Adam's learning rate.", 0)
    beta1: float = setting(0.9, "Adam's first decay rate.", 0, 0.9999)
    beta2: float = setting(0.999, "Adam's second decay rate.", 0, 0.9999)
    decay: float = setting(1.0, "The rate is multiplied by this every `decay_every` epochs.", 0, 1)
    decay_every: int = setting(3, "Epochs between decays.", 1)
    halve_after: tuple[int, ...] = setting((), "The rate also halves after each of these epochs.")
    clip_norm: float | None = setting(None, "Clip the gradient's norm here.", 0)
    teacher_floor: float = setting(
        0.6, "Scheduled sampling keeps the true word at least this often. 1 turns it off.", 0, 1
    )
    teacher_pace: float = setting(20.0, "k in its chance, k / (k + e^(epoch / k)).", 1)
    validate_every: int = setting(1, "Epochs between validations, which decode greedily.", 1)
    start_from: str | None = setting(None, "A model folder to fine-tune; new words are added.")


@dataclass(frozen=True)
class DecodeSettings:
    beam_size: int = setting(5, "Beams; 1 is greedy.", 1, 64)
    length_penalty: float = setting(0.0, "Beams rank by log-probability / length^this.", 0)


@dataclass(frozen=True)
class Recipe:
    family: str = setting(
        "dlsg",
        "`dlsg`, `hast`, `zhou-gvd`, `temporal-attention`, `masked-transformer`, or a class of "
        "your own as `file.py:Class`.",
    )
    text: TextSettings = setting(TextSettings, "The vocabulary.")
    model: ModelSettings = setting(ModelSettings, "The network.")
    graph: GraphSettings = setting(GraphSettings, "HAST's graph.")
    critic: CriticSettings = setting(CriticSettings, "D-LSG's validator.")
    loss: LossSettings = setting(LossSettings, "The grounding losses.")
    train: TrainSettings = setting(TrainSettings, "Training.")
    decode: DecodeSettings = setting(DecodeSettings, "Decoding. A change never retrains.")
