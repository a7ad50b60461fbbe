"""A clip as the frames store holds it: JPEG pictures, and the places where each one is used.

`jpegs` is every distinct picture, end to end, and `offsets` their boundaries. `frames` [frame],
`rows` [step] (a picture for each time step) and `runs` [step, t] (the frame window around it) are
numbers of pictures, so overlapping windows cost nothing more. `span` is the clip's start and end,
if its frames are not the middles of its equal parts.
"""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

Jpegs = Sequence[bytes]


class SampledClip:
    """Decodes a picture when it is asked for. Pictures are upright uint8 RGB."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._last_window: dict[int, np.ndarray] = {}
        self.frame_count = len(arrays["frames"])
        self.frame_pictures: list[int] = arrays["frames"].tolist()  # Equal for equal frames.
        self.step_count = len(arrays["rows"])
        self.times = arrays["times"]  # [frame], seconds into the video.
        self.span = arrays.get("span")
        self.size = (int(arrays["size"][0]), int(arrays["size"][1]))  # Width, height as displayed.

    def frame(self, index: int) -> np.ndarray:
        """[height, width, 3], for the detector."""
        return self._picture(self._arrays["frames"][index])

    def step(self, index: int) -> np.ndarray:
        """[height, width, 3], for the appearance network."""
        return self._picture(self._arrays["rows"][index])

    def window(self, index: int) -> np.ndarray:
        """[t, height, width, 3] around a time step, for the motion network; not cropped."""
        numbers = self._arrays["runs"][index].tolist()
        known = self._last_window  # Neighbouring windows overlap, and are read in order.
        pictures = {n: known[n] if n in known else self._picture(n) for n in set(numbers)}
        self._last_window = pictures
        return np.stack([pictures[number] for number in numbers])

    def without_windows(self, with_steps: bool) -> dict[str, np.ndarray]:
        """Returns the arrays that sampling without frame windows would have given."""
        frames = [*map(self.jpeg, self.frame_pictures)]
        steps = [*map(self.jpeg, self._arrays["rows"])] if with_steps else []
        return pack_jpegs(frames, steps, [[]] * len(steps), self.times, self.size)

    def jpeg(self, number: int) -> bytes:
        start, end = self._arrays["offsets"][number : number + 2]
        return self._arrays["jpegs"][start:end].tobytes()

    def _picture(self, number: int) -> np.ndarray:
        with Image.open(io.BytesIO(self.jpeg(number)), formats=["JPEG"]) as jpeg:
            return np.array(jpeg)


def to_jpeg(image: Image.Image, quality: int) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality)
    return stream.getvalue()


def webp_address(pixels: np.ndarray, long_side: int, quality: int) -> str:
    """A thumbnail, as a page can hold it."""
    image, stream = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((long_side, long_side))
    image.save(stream, "WEBP", quality=quality, method=2)
    return "data:image/webp;base64," + base64.b64encode(stream.getvalue()).decode()


def pack_jpegs(
    frames: Jpegs, steps: Jpegs, windows: Sequence[Jpegs], times: ArrayLike, size: ArrayLike
) -> dict[str, np.ndarray]:
    """The arrays of a clip. Equal JPEGs are stored once."""
    numbers: dict[bytes, int] = {}

    def numbered(jpegs: Jpegs) -> list[int]:
        return [numbers.setdefault(jpeg, len(numbers)) for jpeg in jpegs]

    uses = {
        "frames": np.array(numbered(frames), np.int32),
        "rows": np.array(numbered(steps), np.int32),
        "runs": np.array([numbered(window) for window in windows], np.int32),
    }
    return uses | {
        "jpegs": np.frombuffer(b"".join(numbers), np.uint8),
        "offsets": np.cumsum([0, *map(len, numbers)], dtype=np.int64),
        "times": np.array(times, np.float32),
        "size": np.array(size, np.float32),
    }


def scaled(image: Image.Image, short_side: int) -> Image.Image:
    factor = short_side / min(image.size)
    size = (round(image.width * factor), round(image.height * factor))
    # Pillow's bilinear filter widens as it shrinks, so nothing aliases.
    return image if factor == 1 else image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
