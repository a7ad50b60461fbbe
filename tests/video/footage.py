"""Makes footage whose cuts, moves and action are known: views of made-up landscapes."""

import cv2
import numpy as np

from tools.score_scan import filmed, write_video
from vidgraph.video.probe import index_video
from vidgraph.video.scan import scan_video

RATE, SIZE = 10, (160, 96)


def landscape(seed):
    """Blotches of three sizes around a colour of its own."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 25, (n, n, 3)).astype(np.float32) for n in (8, 24, 80))
    blotches = sum(cv2.resize(one, (320, 320), interpolation=cv2.INTER_CUBIC) for one in layers)
    return (blotches + random.uniform(70, 190, 3)).clip(0, 255).astype(np.float32)


def shot(seed, seconds, move="pan right", speed=0.03, rate=RATE):
    return np.stack([*filmed(landscape(seed), move, speed, round(seconds * rate), SIZE, rate)])


def still(seed, seconds):
    return shot(seed, seconds, "static")


def plain(level, seconds):
    return np.full((round(seconds * RATE), *SIZE[::-1], 3), level, np.float32)


def dissolve(one, other, seconds):
    count = round(seconds * RATE)
    shares = np.linspace(0, 1, count + 2)[1:-1, None, None, None]
    mixed = one[-count:] * (1 - shares) + other[:count] * shares
    return np.concatenate([one[:-count], mixed, other[count:]])


def with_ball(frames, moves=lambda time: True):
    """A white ball goes round while `moves` says so, and otherwise rests."""
    frames, angle = frames.copy(), 0.0
    for number, frame in enumerate(frames):
        angle += 0.3 * moves(number / RATE)
        centre = round(80 + 30 * np.cos(angle)), round(48 + 30 * np.sin(angle))
        cv2.circle(frame, centre, 9, (255, 255, 255), -1)
    return frames


def saved(path, *parts, rate=RATE):
    return write_video(path, np.concatenate(parts), rate, crf=20)


def scan_of(path):
    return scan_video(path, index_video(path))
