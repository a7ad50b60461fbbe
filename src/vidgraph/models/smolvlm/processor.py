"""The pixels and the prompt that transformers' SmolVLMProcessor makes from a clip's frames."""

from datetime import timedelta
from functools import cache
from importlib.metadata import version

import torch
from jaxtyping import Float, UInt8
from num2words import num2words
from packaging.version import Version
from torch import Tensor
from torch.nn import functional

from vidgraph.features.vlm.frames import TICKS, Shown
from vidgraph.models.smolvlm.config import VideoConfig

_AROUND = "<fake_token_around_image>"


def chat_template(shown: Shown, frame_tokens: int) -> str:
    """Return the user's turn with the frames' times and placeholders, and no instruction yet."""
    duration = timedelta(seconds=shown.length // TICKS)
    image = f"{_AROUND}<global-img>{'<image>' * frame_tokens}{_AROUND}"
    times = (divmod(tick // TICKS, 60) for tick in shown.ticks)
    frames = "".join(f"\nFrame from {minute:02}:{second:02}:{image}" for minute, second in times)
    return (
        "<|im_start|>User: You are provided the following series of "
        f"{num2words(len(shown.ticks))} frames from a {duration} [H:MM:SS] video.\n"
        f"{frames}\n\n<end_of_utterance>\nAssistant:"
    )


def prepare_frame(
    frame: UInt8[Tensor, "height width 3"], config: VideoConfig
) -> Float[Tensor, "1 3 side side"]:
    """Resize and normalise a frame. Skipping its enlargement would change the pixels."""
    pixels, (height, width, _) = frame[None].permute(0, 3, 1, 2), frame.shape
    for size in (_enlarged(height, width, config.longest_edge), (config.side, config.side)):
        if pixels.shape[2:] != size:
            pixels = functional.interpolate(pixels, size, mode=_resampling(), antialias=True)
    mean, std = torch.tensor([config.image_mean, config.image_std]) * (1 / config.rescale_factor)
    return (pixels.float() - mean[:, None, None]) / std[:, None, None]


def _enlarged(height: int, width: int, longest: int) -> tuple[int, int]:
    ratio = width / height
    short = int(longest / ratio if width >= height else longest * ratio)
    short = max(short + short % 2, 1)
    return (short, longest) if width >= height else (longest, short)


@cache
def _resampling() -> str:
    """Return transformers' choice, which is bicubic until torchvision has Lanczos."""
    return "lanczos" if Version(version("torchvision")).release >= (0, 27) else "bicubic"
