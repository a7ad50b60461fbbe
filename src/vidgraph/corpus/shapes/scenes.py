"""Invents scenes: one object moves in relation to another, and the rest stand by."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

WIDTH, HEIGHT = 128, 96
FRAME_RATE, FRAME_COUNT = 15, 30
SHAPES = ("ball", "square", "triangle", "star", "cross")
COLOURS = ("red", "green", "blue", "yellow", "purple")
ACTIONS = ("towards", "away", "around", "past")

# In pixels, from centre to centre.
RADIUS = 12  # No shape reaches further along either axis.
CLOSEST = 28  # How near the mover comes to its landmark.
CLEARANCE = 42  # How near anything comes to a bystander.

_LOW, _HIGH = RADIUS + 1, np.array([WIDTH, HEIGHT]) - RADIUS - 1
_SPOTS = np.mgrid[_LOW : _HIGH[0] : 2, _LOW : _HIGH[1] : 2].reshape(2, -1).T.astype(float)

Track = Float[np.ndarray, "frame 2"]


@dataclass(frozen=True)
class Thing:
    shape: str
    colour: str
    track: Track  # Its centre, x and y.


@dataclass(frozen=True)
class Scene:
    action: str
    mover: Thing
    landmark: Thing
    bystanders: tuple[Thing, ...]
    backdrop: float  # From 0 to 1: picks the background's tint.

    @property
    def things(self) -> tuple[Thing, ...]:
        return (self.mover, self.landmark, *self.bystanders)


def is_reserved(mover: str, action: str, landmark: str) -> bool:
    """Whether a combination is the test split's. A fifth are; any two of its parts are not."""
    total = SHAPES.index(mover) + ACTIONS.index(action) + SHAPES.index(landmark)
    return total % len(SHAPES) == 0


def invent_scene(split: str, number: int, chance: random.Random) -> Scene:
    action = ACTIONS[number % len(ACTIONS)]
    pairs, held_out = itertools.permutations(SHAPES, 2), split == "test"
    named = chance.choice([(a, b) for a, b in pairs if is_reserved(a, action, b) == held_out])
    # Drawn before the layout, so that the count says nothing about the action.
    bystanders = chance.sample([s for s in SHAPES if s not in named], chance.choice((1, 2)))
    shapes = [*named, *bystanders]
    colours = chance.sample(COLOURS, len(shapes))
    while (tracks := _try_layout(action, len(bystanders), chance)) is None:
        pass
    mover, landmark, *others = map(Thing, shapes, colours, tracks)
    return Scene(action, mover, landmark, tuple(others), chance.random())


def _route(action: str, chance: random.Random) -> Track:
    """The mover's track, with its landmark at the origin. Points are complex numbers until then."""
    progress = np.linspace(0, 1, FRAME_COUNT)
    side = chance.choice((-1, 1))
    if action == "around":
        points = CLOSEST * np.exp(1j * side * progress * chance.uniform(1.2, 1.6) * math.pi)
    elif action == "past":
        points = (progress - 0.5) * chance.uniform(66, 84) + 1j * side * CLOSEST
    else:
        gone = progress if action == "away" else 1 - progress
        points = CLOSEST + gone * chance.uniform(40, 56) + 0j
    turned = points * np.exp(2j * math.pi * chance.random())
    return np.stack([turned.real, turned.imag], axis=1)


def _try_layout(action: str, bystanders: int, chance: random.Random) -> list[Track] | None:
    """The tracks of the mover, the landmark and the bystanders, or None if they don't fit."""
    route = _route(action, chance)
    low = _LOW - np.minimum(route.min(axis=0), 0)
    high = _HIGH - np.maximum(route.max(axis=0), 0)
    if (low > high).any():
        return None
    landmark = np.array([chance.uniform(*span) for span in zip(low, high, strict=True)])
    standing = [landmark]
    free = _clear_of(_SPOTS, np.vstack([route + landmark, landmark]))
    for _ in range(bystanders):
        if not len(free):
            return None
        standing.append(free[chance.randrange(len(free))])
        free = _clear_of(free, standing[-1][None])
    return [route + landmark, *(np.tile(spot, (FRAME_COUNT, 1)) for spot in standing)]


def _clear_of(
    spots: Float[np.ndarray, "spot 2"], points: Float[np.ndarray, "point 2"]
) -> Float[np.ndarray, "free 2"]:
    squared = (spots[:, :1] - points[:, 0]) ** 2 + (spots[:, 1:] - points[:, 1]) ** 2
    return spots[squared.min(axis=1) >= CLEARANCE**2]
