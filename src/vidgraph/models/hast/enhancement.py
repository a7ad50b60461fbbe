"""Regions joined with their positions and classes (Eq. 1), and the loss on those classes."""

from collections.abc import Mapping

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.interface import Sizes
from vidgraph.models.recipe import ModelSettings

ClassChances = Float[Tensor, "clip frame region class"]  # Logarithms; class 0 is the background.


def standardised(values: Float[Tensor, "... dim"]) -> Float[Tensor, "... dim"]:
    """Layer norm without weights, so that no input outweighs another by its units."""
    return functional.layer_norm(values, values.shape[-1:])


class RegionEnhancement(nn.Module):
    """W_p [R | M_sp | M_r]. Data without boxes has no classes, and so no M_r."""

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__()
        classes = sizes.classes + 1 if sizes.classes else 0
        self.position = nn.Linear(5, settings.position_width)
        self.classifier = nn.Linear(sizes.regions, classes) if classes else None
        # W_p in two blocks of columns: joined, it would compute a gradient for the fixed R too.
        self.from_features = nn.Linear(sizes.regions, settings.graph_width, bias=False)
        self.from_rest = nn.Linear(
            settings.position_width + classes, settings.graph_width, bias=False
        )

    def forward(
        self,
        regions: Float[Tensor, "clip frame region feature"],
        boxes: Float[Tensor, "clip frame region 4"],
    ) -> tuple[Float[Tensor, "clip frame region dim"], ClassChances | None]:
        frames = boxes.shape[1]
        times = torch.arange(frames, device=boxes.device, dtype=boxes.dtype) / frames
        places = torch.cat([boxes, times[:, None, None].expand_as(boxes[..., :1])], dim=3)
        rest = standardised(self.position(places).relu())
        classes = None
        if self.classifier is not None:
            classes = self.classifier(regions).log_softmax(3, dtype=self.classifier.weight.dtype)
            rest = torch.cat([rest, standardised(classes.exp())], dim=3)
        return self.from_features(standardised(regions)) + self.from_rest(rest), classes

    @torch.no_grad()
    def start_classes(self, rows: Mapping[int, tuple[Tensor, Tensor]]) -> None:
        if self.classifier is None:
            return
        for number, (weight, bias) in rows.items():
            self.classifier.weight[number] = weight
            self.classifier.bias[number] = bias


def classification_loss(
    classes: ClassChances,
    clips: Int[Tensor, " word"],
    word_classes: Int[Tensor, " word"],
    positive: Bool[Tensor, "word frame region"],
) -> Float[Tensor, ""]:
    """L_cls: each region on a word's box should have that word's class."""
    by_class = classes.movedim(3, 1).flatten(0, 1)
    chances = by_class.index_select(0, clips * classes.shape[3] + word_classes)
    return -chances.where(positive, 0).sum()
