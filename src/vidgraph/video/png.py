"""Encodes frames as PNG with PyAV, so that `vidgraph frames` needs no other library."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av

from vidgraph.video.index import VideoIndex
from vidgraph.video.pictures import read_pictures


def read_pngs(path: Path, index: VideoIndex, numbers: Sequence[int]) -> Iterator[bytes]:
    """One for each of the ascending frame `numbers`, which may repeat."""
    distinct = sorted(set(numbers))
    for number, pixels in zip(distinct, read_pictures(path, index, distinct), strict=True):
        encoder = av.CodecContext.create("png", "w")
        encoder.width, encoder.height, encoder.pix_fmt = index.width, index.height, "rgb24"
        encoder.thread_count = 1
        packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + encoder.encode()
        yield from [b"".join(map(bytes, packets))] * numbers.count(number)
