"""Which frames of a clip a video-language model sees, and when. Imports no transformers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidgraph.video.sampled import SampledClip

TICKS = 100  # A second's. The processors work timestamps out from frame numbers and a rate.


class Shown(NamedTuple):
    pixels: np.ndarray  # uint8 [frame, height, width, 3]
    ticks: list[int]  # Each frame's time, from the clip's start.
    length: int  # The clip's, in ticks.


def choose_frames(clip: SampledClip, frames: int, together: int = 1) -> Shown:
    """Return up to `frames` of the sampled frames, and at least `together`.

    Unless the clip has a `span`, its frames lie in the middles of equal parts.
    """
    count = min(frames, clip.frame_count)
    chosen = [int((part + 0.5) * clip.frame_count / count) for part in range(count)]
    chosen += chosen[-1:] * (together - count)  # The processors pad more frames themselves.
    pixels = np.stack([clip.frame(number) for number in chosen])
    if clip.span is not None:
        start, end = clip.span.tolist()
        ticks = [round(TICKS * (float(clip.times[number]) - start)) for number in chosen]
        return Shown(pixels, ticks, max(round(TICKS * (end - start)), 1))
    apart = TICKS * float(clip.times[-1] - clip.times[0]) / max(clip.frame_count - 1, 1)
    ticks = [round((number + 0.5) * apart) for number in chosen]
    return Shown(pixels, ticks, max(round(apart * clip.frame_count), 1))


def encode_frames(encode: Callable[[Tensor], Tensor], frames: Iterable[Tensor]) -> Tensor:
    """Return all frames' tokens, [token, dim]. One that repeats the last is not encoded again."""
    tokens: list[Tensor] = []
    last = None
    for frame in frames:
        tokens.append(
            tokens[-1] if last is not None and torch.equal(frame, last) else encode(frame)
        )
        last = frame
    return torch.cat(tokens)
