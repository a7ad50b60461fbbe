"""Reads several videos at once, each in a decoding process, and keeps their order."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count, cycle, islice, takewhile
from typing import Any, TypeVar

from vidgraph.io.read_ahead import read_ahead
from vidgraph.video.worker import DecoderProcess

Video = TypeVar("Video")
Part = TypeVar("Part")
_PARTS_AHEAD = 2  # The next clip, also behind a video's end.


def read_videos(
    read: Callable[[DecoderProcess, Video], Iterator[Part]],
    videos: Iterable[Video],
    processes: int,
    timeout: float,
) -> Generator[Part, None, None]:
    """Yield all that `read` yields for each video in turn, and work ahead of the caller.

    A later video is read up to its first part and then waits, so memory stays flat. With one
    process, a video is taken from `videos` only once the last has been read to its end.
    """
    decoders = [DecoderProcess(timeout) for _ in range(processes)]

    def begin(turn: tuple[DecoderProcess, Video]) -> Iterator[Part]:
        parts = read(*turn)
        return chain(list(islice(parts, 1)), parts)

    def interrupt() -> None:
        for decoder in decoders:
            decoder.interrupt()

    # At this depth, a decoder's next turn comes only when its last video has been read.
    begun = read_ahead(begin, zip(cycle(decoders), videos), processes - 1, processes, interrupt)
    parts, end = chain.from_iterable(begun), object()
    ahead: Generator[Any, None, None] = read_ahead(
        lambda _: next(parts, end), count(), _PARTS_AHEAD, interrupt=interrupt
    )
    with ExitStack() as stack, closing(begun), closing(ahead):
        for decoder in decoders:
            stack.enter_context(decoder)
        yield from takewhile(lambda part: part is not end, ahead)
