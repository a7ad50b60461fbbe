"""What every captioner takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from vidgraph.models.recipe import Recipe
from vidgraph.models.settings import DecodeSettings

PAD, START, END, UNKNOWN = 0, 1, 2, 3


@dataclass(frozen=True)
class Sizes:
    """What the data decides."""

    vocabulary: int
    appearance: int
    motion: int
    regions: int  # Width of a region's feature; 0 if the model reads none.
    classes: int  # Object classes, without the background, which is class 0.


@dataclass(frozen=True)
class Clips:
    """The features of a batch of clips. Every clip has at least one row."""

    appearance: Float[Tensor, "clip row dim"]
    motion: Float[Tensor, "clip row dim"]
    row_counts: Int[Tensor, " clip"]  # On the CPU. Later rows are padding.
    regions: Float[Tensor, "clip frame region dim"] | None = None
    region_mask: Bool[Tensor, "clip frame region"] | None = None  # True where a region counts.
    boxes: Float[Tensor, "clip frame region 4"] | None = None  # x1, y1, x2, y2 in 0 to 1.
    # The p neighbours, as indices into the 3N regions of frames f-1, f, f+1; -1 for none.
    neighbours: Int[Tensor, "clip frame region p"] | None = None


@dataclass(frozen=True)
class Captions:
    """A batch of sentences, longest first. Several may describe one clip."""

    clip: Int[Tensor, " caption"]
    words: Int[Tensor, "caption step"]  # The words, then END, then PAD.
    lengths: Int[Tensor, " caption"]  # On the CPU. END counts.
    # I in HAST's Eq. 9: unmasked regions that overlap the word's box. None without boxes.
    positive: Bool[Tensor, "caption step frame region"] | None = None
    word_classes: Int[Tensor, "caption step"] | None = None  # From 1; 0 where not annotated.


@dataclass(frozen=True)
class Description:
    """A sentence for each clip, or the given sentences, and where the model looked."""

    words: list[list[int]]  # Without END.
    # For grounding models. Step t belongs to word t.
    best_regions: Int[Tensor, "caption step frame"] | None = None
    frame_attention: Float[Tensor, "caption step frame"] | None = None
    # With `explain`, for each clip. D-LSG: `object_words` and `motion_words`, [K, row] weights.
    # HAST: `initial_graph` and `refined_graph`, [frame, N, 3N] bands.
    insights: dict[str, Tensor] = field(default_factory=dict)


class Captioner(nn.Module, ABC):
    """A model family. Subclass it to add one."""

    grounds: ClassVar[bool] = False

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__()
        self.recipe = recipe
        self.sizes = sizes

    @abstractmethod
    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        """Unweighted sums over the batch: `words`, and any that `LossSettings` names.

        `teacher` is the chance that a step reads the true word rather than the model's own.
        """

    @abstractmethod
    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        """Writes a sentence of at least one word for each clip."""

    def ground(self, clips: Clips, captions: Captions) -> Description:
        """Where the model looks while it reads the given sentences."""
        raise NotImplementedError(f"{type(self).__name__} does not ground words.")

    def worth_compiling(self) -> list[nn.Module]:
        """The parts that `compute.compile` hands to torch.compile: those without Python loops."""
        return []
