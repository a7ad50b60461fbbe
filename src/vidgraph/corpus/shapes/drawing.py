"""Draws a scene's frames, and says where each object lies in them."""

import colorsys
import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from vidgraph.corpus.shapes.scenes import FRAME_COUNT, HEIGHT, RADIUS, WIDTH, Scene, Thing

PAINTS = {
    "red": (240, 68, 62),
    "green": (58, 200, 104),
    "blue": (58, 140, 255),
    "yellow": (252, 208, 56),
    "purple": (190, 96, 240),
}
_FINE = 4  # Shapes are drawn this much larger and shrunk, for smooth edges and smooth motion.
_SPRITE = 2 * RADIUS + 8  # Leaves room for the shadow's blur.
_TRAIL = ((9, 0.10), (6, 0.14), (3, 0.20))  # Pixels behind the mover, and opacity.


def _ring(radii: list[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, len(radii), endpoint=False)
    return np.stack([np.sin(angles), -np.cos(angles)], axis=1) * np.array(radii)[:, None]


def _fitted(corners: object, reach: float = RADIUS) -> np.ndarray:
    """Centred, and scaled to reach so far along its longer axis."""
    points = np.array(corners, float)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return points * reach / points.max()


_ARM = np.array([-0.36 - 0.36j, -0.36 - 1j, 0.36 - 1j])
_OUTLINES = {
    "ball": _fitted(_ring([1] * 48), RADIUS - 0.5),
    "square": _fitted([(0, 0), (1, 0), (1, 1), (0, 1)], RADIUS - 1.5),
    "triangle": _fitted([(0, 0.92), (0.5, 0), (1, 0.92)]),
    "star": _fitted(_ring([1, 0.48] * 5)),
    "cross": _fitted([(p.real, p.imag) for turn in range(4) for p in _ARM * 1j**turn]),
}


def box_of(thing: Thing, frame: int) -> tuple[float, ...]:
    """x1, y1, x2, y2 in pixels."""
    corners = _OUTLINES[thing.shape] + thing.track[frame]
    return tuple(round(float(value), 1) for value in (*corners.min(axis=0), *corners.max(axis=0)))


def draw_frames(scene: Scene) -> list[Image.Image]:
    stage = _backdrop(scene.backdrop)
    for thing in scene.things[1:]:
        _stamp_solid(stage, thing, thing.track[0])
    mover = scene.mover
    headings = np.gradient(mover.track, axis=0)
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    frames = [stage.copy() for _ in range(FRAME_COUNT)]
    for frame, centre, heading in zip(frames, mover.track, headings, strict=True):
        for lag, opacity in _TRAIL:
            _stamp(frame, PAINTS[mover.colour], mover.shape, centre - lag * heading, opacity)
        _stamp_solid(frame, mover, centre)
    return frames


def _backdrop(tint: float) -> Image.Image:
    """A dark slate, lit from above the centre."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    light = 1 - 0.45 * np.hypot(x / WIDTH - 0.5, y / HEIGHT - 0.3)
    slate = np.array(colorsys.hsv_to_rgb(0.5 + 0.22 * tint, 0.35, 66))
    return Image.fromarray((light[..., None] * slate).round().astype(np.uint8))


def _stamp_solid(picture: Image.Image, thing: Thing, centre: np.ndarray) -> None:
    _stamp(picture, (0, 0, 0), thing.shape, centre + (1, 2), opacity=0.45, blur=1.2)
    _stamp(picture, _glaze(thing.colour), thing.shape, centre)


def _stamp(
    picture: Image.Image,
    paint: Image.Image | tuple[int, int, int],
    shape: str,
    centre: np.ndarray,
    opacity: float = 1.0,
    blur: float = 0.0,
) -> None:
    (x, fine_x), (y, fine_y) = (divmod(round(value * _FINE), _FINE) for value in centre.tolist())
    mask = _mask(shape, fine_x, fine_y, opacity, blur)
    picture.paste(paint, (x - _SPRITE // 2, y - _SPRITE // 2), mask)


@cache
def _mask(shape: str, fine_x: int, fine_y: int, opacity: float, blur: float) -> Image.Image:
    mask = Image.new("L", (_SPRITE * _FINE, _SPRITE * _FINE))
    # Pillow's coordinates name the centres of pixels, and ours their corners.
    corners = (_OUTLINES[shape] + _SPRITE / 2) * _FINE + (fine_x, fine_y) - 0.5
    ImageDraw.Draw(mask).polygon(corners.round().ravel().tolist(), fill=round(255 * opacity))
    return mask.reduce(_FINE).filter(ImageFilter.GaussianBlur(blur))


@cache
def _glaze(colour: str) -> Image.Image:
    """The colour, lighter at the top left."""
    y, x = np.mgrid[:_SPRITE, :_SPRITE] / _SPRITE
    shaded = np.array(PAINTS[colour]) + 75 * (0.5 - 0.35 * x - 0.65 * y)[..., None]
    return Image.fromarray(shaded.clip(0, 255).astype(np.uint8))
