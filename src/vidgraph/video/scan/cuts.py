"""Marks flashes, and the hard cuts that PySceneDetect finds in the other frames."""

from collections import deque
from collections.abc import Iterable, Iterator, Sized
from itertools import islice

import cv2
from scenedetect import AdaptiveDetector, FrameTimecode

from vidgraph.video.index import TIME_TOLERANCE
from vidgraph.video.scan.frame import SmallFrame

_FLASH_SECONDS = 0.3
_FLASH_LEVELS, _DROPOUT_LEVELS = 10, 40  # By which the mean brightness rises, or falls.
_RETURN = 0.4  # After a flash, the picture is back to within this share of how far it went.
# A frame repeats the last if it differs by under this share of the change before, kept within
# these levels. Coding leaves more noise in a repeat after a larger change.
_REPEAT_SHARE, _REPEAT_LEVELS = 0.2, (1.0, 3.0)
_REPEAT_SECONDS = 0.25  # A picture that stays for longer is at rest.
# Between two fast moves, a cut is too few times their change for the detector. It still exceeds
# the change on either side by these levels.
_JUMP_LEVELS = 30
_MAX_HELD = 64  # Frames, whatever their timestamps say.


def without_flashes(frames: Iterable[SmallFrame], flashes: list[float]) -> Iterator[SmallFrame]:
    """Yield the frames that are no part of a flash. Add each flash's start and end to `flashes`."""
    held: deque[SmallFrame] = deque()

    def release() -> SmallFrame:
        frame = held.popleft()
        if length := _flash_length(frame, held):
            flashes.extend((held[0].time, held[length].time))
            for _ in range(length):
                held.popleft()
        return frame

    for frame in frames:
        held.append(frame)
        while len(held) > 2 and (frame.time - held[1].time > _FLASH_SECONDS or _is_full(held)):
            yield release()
    while held:
        yield release()


def _flash_length(before: SmallFrame, following: deque[SmallFrame]) -> int:
    """Return how many of the following frames are a flash."""
    rise = following[0].brightness - before.brightness if following else 0
    if -_DROPOUT_LEVELS < rise < _FLASH_LEVELS:
        return 0
    furthest = _difference(before, following[0])
    for length, frame in enumerate(islice(following, 1, None), 1):
        if (difference := _difference(before, frame)) < _RETURN * furthest:
            # A single frame of a slow video may last longer, but a slide is no flash.
            limit = _FLASH_SECONDS * (2 if length == 1 else 1) + TIME_TOLERANCE
            return length if frame.time - following[0].time <= limit else 0
        furthest = max(furthest, difference)
    return 0


def with_cuts(frames: Iterable[SmallFrame]) -> Iterator[SmallFrame]:
    """Yield the frames, with `starts_shot` set.

    The detector compares a frame's change with its neighbours'. So it is not shown the repeats
    in a video whose frame rate was raised: beside those, every move would look like a cut.
    """
    detector = AdaptiveDetector(min_scene_len=0)
    undecided: deque[list[SmallFrame]] = deque()  # Each frame that it saw, with its repeats.
    # From the frame before the next to be decided, to the latest.
    changes = deque([0.0] * (size := detector.event_buffer_length + 2), maxlen=size)
    shown = 0

    def show(group: list[SmallFrame], frame: SmallFrame, change: float = 0) -> list[SmallFrame]:
        nonlocal shown
        undecided.append(group)
        changes.append(change)
        shown += 1
        # The rate is arbitrary, since the detector only counts frames.
        is_cut = detector.process_frame(FrameTimecode(shown, 25.0), frame.halved)
        decided = undecided.popleft() if len(undecided) > detector.event_buffer_length else []
        if decided and (is_cut or changes[1] - max(changes[0], changes[2]) > _JUMP_LEVELS):
            decided[0].starts_shot = True
        return decided

    # It decides nothing near either end, so the first and last frames are shown again.
    last, noise = None, _REPEAT_LEVELS[0]
    for frame in frames:
        change = _difference(last, frame) if last else 0
        if last and change < noise:
            if frame.time - last.time < _REPEAT_SECONDS and not _is_full(undecided[-1]):
                undecided[-1].append(frame)
                continue
            yield from show([], last)  # A rest fills its window, which parts two quick cuts.
        for _ in range(0 if last else detector.event_buffer_length):
            show([], frame)
        noise = min(max(_REPEAT_SHARE * change, _REPEAT_LEVELS[0]), _REPEAT_LEVELS[1])
        yield from show([frame], last := frame, change)
    while last and any(undecided):
        yield from show([], last)


def _is_full(frames: Sized) -> bool:
    return len(frames) >= _MAX_HELD


def _difference(one: SmallFrame, other: SmallFrame) -> float:
    return cv2.norm(one.halved, other.halved, cv2.NORM_L1) / one.halved.size
