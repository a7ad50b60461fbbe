"""The input that pretrained motion networks share: the centre square of each frame of a window."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps
from torch import Tensor

from vidgraph.features.extractors import run_of, window_of
from vidgraph.settings.extractors import MotionSettings
from vidgraph.video.sampled import SampledClip


def cropped_windows(
    clip: SampledClip, settings: MotionSettings
) -> Iterator[UInt8[Tensor, "time side side 3"]]:
    side, short_side = window_of(settings).side, run_of(settings).size
    for step in range(clip.step_count):
        window = clip.window(step)
        if min(window.shape[1:3]) != short_side:
            window = np.stack([_scaled(frame, short_side) for frame in window])
        top, left = ((length - side) // 2 for length in window.shape[1:3])
        yield torch.from_numpy(window[:, top : top + side, left : left + side])


def _scaled(frame: np.ndarray, short_side: int) -> np.ndarray:
    square = (short_side, short_side)
    return np.asarray(ImageOps.cover(Image.fromarray(frame), square, Image.Resampling.BILINEAR))


def normalised(
    pixels: UInt8[Tensor, "*place 3"], mean: Sequence[float], deviation: Sequence[float]
) -> Float[Tensor, "*place 3"]:
    shift, scale = (torch.tensor(values, device=pixels.device) for values in (mean, deviation))
    return (pixels / 255 - shift) / scale
