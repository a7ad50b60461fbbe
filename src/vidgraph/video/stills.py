"""Single frames of a video, for figures and the report."""

import atexit
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vidgraph.video.pictures import read_pictures
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import scaled
from vidgraph.video.worker import DecoderProcess

_decoder, _turn = DecoderProcess(), threading.Lock()
atexit.register(_decoder.close)


def frames_at(
    path: Path | str, times: Sequence[float], short_side: int | None = None
) -> list[np.ndarray]:
    """The uint8 RGB pictures on screen at these times, shrunk to `short_side` if larger."""
    with _turn:
        return _decoder.call(_read_stills, Path(path), list(times), short_side)


def _read_stills(path: Path, times: list[float], short_side: int | None) -> list[np.ndarray]:
    index = index_video(path)
    numbers = index.on_screen(times).tolist()
    distinct = sorted(set(numbers))
    side = min(index.width, index.height, short_side or index.height)
    stills = {
        number: np.array(scaled(Image.fromarray(pixels), side))
        for number, pixels in zip(distinct, read_pictures(path, index, distinct), strict=True)
    }
    return [stills[number] for number in numbers]
