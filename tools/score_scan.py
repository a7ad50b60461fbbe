"""Measures the scan: its transitions, its camera moves and its speed.

python -m tools.score_scan labelled FILM LABELS   LABELS is JSON: each transition's [start, end]
python -m tools.score_scan joins SECONDS CLIP...  Joins the clips by dissolves, or with 0 by cuts
python -m tools.score_scan camera PICTURE...      Pans, tilts and zooms over the pictures
python -m tools.score_scan speed VIDEO...
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from vidgraph.video.container import decode_in_order
from vidgraph.video.index import Span
from vidgraph.video.probe import index_video
from vidgraph.video.scan import scan_video
from vidgraph.video.scan.camera import camera_move
from vidgraph.video.scan.record import Scan
from vidgraph.video.scan.segments import shots
from vidgraph.video.stills import frames_at

RATE, WIDTH, HEIGHT = 25, 320, 240
TOLERANCE = 0.2  # Seconds.
MOVES = {
    "static": (0, 0, 0),
    "pan left": (-1, 0, 0),
    "pan right": (1, 0, 0),
    "tilt up": (0, -1, 0),
    "tilt down": (0, 1, 0),
    "zoom in": (0, 0, 1),
    "zoom out": (0, 0, -1),
}


def write_video(path: Path, frames: Iterable[np.ndarray], rate: int = RATE, crf: int = 26) -> Path:
    """Encode RGB frames as H.264."""
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast", "crf": str(crf), "threads": "1"}
        stream = container.add_stream("libx264", rate, options)
        assert isinstance(stream, av.VideoStream)
        for number, pixels in enumerate(frames):
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            pixels = pixels.clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def filmed(
    picture: np.ndarray, move: str, speed: float, frames: int, size: tuple[int, int], rate: int
) -> Iterator[np.ndarray]:
    """Yield a camera's views of a picture. `speed` is in widths, or e-folds of zoom, a second."""
    for moment in (np.arange(frames) - frames / 2) / rate:
        right, down, zoom = np.multiply(MOVES[move], speed * moment)
        scale = 0.5 * min(picture.shape[:2]) / size[0] / np.exp(zoom)
        corner = np.array([right, down]) * size[0] - np.array(size) / 2
        x, y = np.array(picture.shape[1::-1]) / 2 + scale * corner
        warp = np.array([[scale, 0, x], [0, scale, y]])
        yield cv2.warpAffine(picture, warp, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


@contextmanager
def scanned(frames: Iterable[np.ndarray]) -> Iterator[Scan]:
    with TemporaryDirectory() as folder:
        video = write_video(Path(folder, "made.mp4"), frames)
        yield scan_video(video, index_video(video))


def score_transitions(scan: Scan, labels: Sequence[Sequence[float]]) -> dict[str, list[int]]:
    """Return, for each kind: labels found, labels, boundaries that are right, boundaries.

    A label is found by one boundary of either kind in or near it, and a boundary finds one label.
    """
    left = [shot.start for shot in shots(scan)[1:]]
    counts = {"cuts": [0, 0, 0, 0], "dissolves": [0, 0, 0, 0]}
    for boundary in left:
        counts["cuts" if boundary in scan.cuts else "dissolves"][3] += 1
    for start, end in sorted(labels, key=lambda label: label[1] - label[0]):
        own, middle = counts["cuts" if start == end else "dissolves"], (start + end) / 2
        own[1] += 1
        nearest = min(left, key=lambda boundary: abs(boundary - middle), default=np.inf)
        if start - TOLERANCE <= nearest <= end + TOLERANCE:
            left.remove(nearest)
            own[0] += 1
            counts["cuts" if nearest in scan.cuts else "dissolves"][2] += 1
    return counts


def _print_transitions(scan: Scan, labels: Sequence[Sequence[float]]) -> None:
    for kind, counts in score_transitions(scan, labels).items():
        print("{}: recall {} of {}, precision {} of {}".format(kind, *counts))


def labelled(film: str, labels: str) -> None:
    scan = scan_video(Path(film), index_video(Path(film)))
    _print_transitions(scan, json.loads(Path(labels).read_text()))


def joined(clips: Sequence[str], overlap: int, labels: list[list[float]]) -> Iterator[np.ndarray]:
    """Yield the first 4 s of each clip, with `overlap` frames of dissolve. Fill in `labels`."""
    tail: list[np.ndarray] = []
    count = 0
    for clip in map(Path, clips):
        times = np.arange(0, min(index_video(clip).duration, 4), 1 / RATE).tolist()
        frames = [cv2.resize(one, (WIDTH, HEIGHT)) for one in frames_at(clip, times, HEIGHT)]
        if count:
            labels.append([count / RATE, (count + len(tail)) / RATE])
        for number, old in enumerate(tail):
            share = (number + 1) / (overlap + 1)
            frames[number] = cv2.addWeighted(old, 1 - share, frames[number], share, 0)
        shown = len(frames) - overlap
        tail, count = frames[shown:], count + shown
        yield from frames[:shown]


def joins(seconds: str, *clips: str) -> None:
    labels: list[list[float]] = []
    with scanned(joined(clips, round(float(seconds) * RATE), labels)) as scan:
        _print_transitions(scan, labels)


def camera(*pictures: str) -> None:
    """Film each picture for 2 s, with the next move, speed and strength of noise in turn."""
    cases = cycle(product((0, 5, 12), (0.03, 0.1, 0.3), MOVES))
    noise = np.random.default_rng(0).standard_normal((2 * RATE, HEIGHT, WIDTH, 3), np.float32)
    wrong: Counter[str] = Counter()
    for file, (sigma, speed, move) in zip(pictures, cases, strict=False):
        [picture] = frames_at(Path(file), [0], 4 * HEIGHT)
        views = filmed(picture, move, speed, len(noise), (WIDTH, HEIGHT), RATE)
        with scanned(view + sigma * own for view, own in zip(views, noise, strict=True)) as scan:
            if (found := camera_move(scan, Span(0, scan.end))) != move:
                wrong[f"{move} at {speed} with noise {sigma} is called {found}"] += 1
    print(f"{len(pictures) - wrong.total()} of {len(pictures)} are right", *wrong, sep="\n")


def speed(*videos: str) -> None:
    """Print the least CPU time of three rounds, for decoding alone and for the scan."""
    for video in map(Path, videos):
        index, rounds = index_video(video), []
        for _ in range(3):
            clock = [time.process_time()]
            sum(1 for _ in decode_in_order(video))
            clock.append(time.process_time())
            scan_video(video, index)
            rounds.append([b - a for a, b in pairwise([*clock, time.process_time()])])
        decoding, scanning = np.min(rounds, axis=0)
        print(f"{video}: decoding {decoding:.2f} s, scan {scanning / decoding:.2f} times that")


if __name__ == "__main__":
    commands: list[Callable[..., None]] = [labelled, joins, camera, speed]
    if not (chosen := [one for one in commands if [one.__name__] == sys.argv[1:2]]):
        sys.exit(__doc__)
    chosen[0](*sys.argv[2:])
