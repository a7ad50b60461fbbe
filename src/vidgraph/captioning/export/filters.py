"""FFmpeg's filters between a decoded frame and the encoder."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import av
from av.filter import Graph

from vidgraph.video.alpha import frame_on_white
from vidgraph.video.container import decoding_threads
from vidgraph.video.index import MAX_SIDE, VideoIndex

# FFmpeg's numbers for colour tags.
_BT709, _UNSPECIFIED, _BT601 = 1, 2, 6
_USUAL_MATRICES = (_BT709, _UNSPECIFIED, 5, _BT601, 9)
_HDR_TRANSFERS = (16, 18)  # PQ and HLG.


class FilterChain:
    """Filters, such as `crop=2:2`, in a row. A stream may change its kind of frame midway."""

    def __init__(self) -> None:
        self._graph: Graph | None = None
        self._kind: tuple[object, ...] = ()

    def push(self, frame: av.VideoFrame, filters: Sequence[str]) -> list[av.VideoFrame]:
        """Return the frames that are ready."""
        source = (
            f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
            f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}:time_base=1"
        )
        ready = []
        if self._graph is None or self._kind != (source, *filters):
            ready, self._kind = self.flush(), (source, *filters)
            self._graph = graph = Graph()
            nodes = [graph.add(*one.split("=", 1)) for one in (source, *filters, "buffersink")]
            graph.link_nodes(*nodes).configure()
        self._graph.push(frame)
        return [*ready, *_pulled(self._graph)]

    def flush(self) -> list[av.VideoFrame]:
        """Return the frames that the filters still hold."""
        graph, self._graph = self._graph, None
        if graph is None:
            return []
        graph.push(None)
        return [*_pulled(graph)]


def _pulled(graph: Graph) -> Iterator[av.VideoFrame]:
    while True:
        try:
            yield graph.vpull()
        except (BlockingIOError, EOFError):
            return


class Deinterlacer:
    """Gives one frame for each frame. It reads those around it, so each clip has its own."""

    def __init__(self) -> None:
        self._chain, self._needed = FilterChain(), False

    def push(self, frame: av.VideoFrame) -> list[av.VideoFrame]:
        self._needed |= frame.interlaced_frame
        if not self._needed:
            return [frame]
        return self._chain.push(frame, ["bwdif=mode=send_frame:deint=interlaced"])

    def flush(self) -> list[av.VideoFrame]:
        return self._chain.flush()


class Converter:
    """Makes a video's frames upright, opaque 8-bit 4:2:0 in SDR, with square pixels."""

    def __init__(self, index: VideoIndex, size: tuple[int, ...] | None) -> None:
        self._chain, self._matrix = FilterChain(), 0
        scaled, cropped = _sizes(index.width, index.height, size)
        turn = index.orientation
        turns = {"transpose=cclock_flip": turn.transpose, "hflip": turn.mirror, "vflip": turn.flip}
        self._scaled = scaled[::-1] if turn.transpose else scaled
        # Chroma must keep its full size until an odd side has been turned and cropped.
        self._format = "yuv444p" if scaled[0] % 2 or scaled[1] % 2 else "yuv420p"
        self._after = [name for name, needed in turns.items() if needed]
        self._after += ["crop={}:{}".format(*cropped), "format=yuv420p"]

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        frame = frame_on_white(frame)
        is_hdr = frame.color_trc in _HDR_TRANSFERS
        self._matrix = self._matrix or (_BT709 if is_hdr else _matrix_for(frame))
        scale = "scale={}:{}:flags=bicubic:out_range=tv".format(*self._scaled)
        scale += f":out_color_matrix={self._matrix}:threads={decoding_threads()}"
        if is_hdr:
            scale += ":out_primaries=bt709:out_transfer=bt709:intent=perceptual"
        [converted] = self._chain.push(frame, [scale, f"format={self._format}", *self._after])
        return converted


def _matrix_for(frame: av.VideoFrame) -> int:
    """Return the source's own colour matrix, or else the one that loaders assume."""
    is_yuv = not (frame.format.is_rgb or frame.format.has_palette)
    return int(frame.colorspace) if is_yuv and frame.colorspace in _USUAL_MATRICES else _BT601


def _sizes(width: int, height: int, asked: tuple[int, ...] | None) -> list[tuple[int, ...]]:
    """Return the size to scale a picture to, and the even size of its middle that is kept."""
    scale = min(Fraction(1), Fraction(MAX_SIDE, max(width, height)))
    if not asked:  # Dropping an odd row leaves the others as sharp as they were.
        scaled = tuple(max(2, round(side * scale)) for side in (width, height))
        return [scaled, tuple(side - side % 2 for side in scaled)]
    scale = max(Fraction(asked[0], width), Fraction(asked[-1], height))
    scaled = tuple(2 * round(side * scale / 2) for side in (width, height))
    return [scaled, asked if asked[1:] else scaled]
