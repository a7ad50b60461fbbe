"""The input that pretrained motion networks share: the centre square of each frame of a window."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps
from torch import Tensor

from vidgraph.features.batching import MotionExtractor
from vidgraph.features.extractors import window_of
from vidgraph.settings.extractors import MotionSettings


class CroppedMotion(MotionExtractor):
    def __init__(self, settings: MotionSettings, device: torch.device, cpu_batch: int) -> None:
        super().__init__(device, cpu_batch)
        self.window = window_of(settings)

    def prepare(self, pixels: np.ndarray) -> UInt8[Tensor, "time side side 3"]:
        side, short_side = self.window.side, self.window.short_side
        if min(pixels.shape[1:3]) != short_side:
            square, smooth = (short_side, short_side), Image.Resampling.BILINEAR
            pixels = np.array([ImageOps.cover(Image.fromarray(f), square, smooth) for f in pixels])
        top, left = ((length - side) // 2 for length in pixels.shape[1:3])
        return torch.from_numpy(pixels[:, top : top + side, left : left + side])


def normalised(
    pixels: UInt8[Tensor, "*place 3"], mean: Sequence[float], deviation: Sequence[float]
) -> Float[Tensor, "*place 3"]:
    shift, scale = (torch.tensor(values, device=pixels.device) for values in (mean, deviation))
    return (pixels / 255 - shift) / scale
