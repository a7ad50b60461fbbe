"""Says what is in a scene: captions with their boxes, every object, and the relations."""

import itertools
import math
import random
from typing import Any

from vidgraph.corpus.shapes import BOX_FRAMES
from vidgraph.corpus.shapes.drawing import box_of
from vidgraph.corpus.shapes.scenes import CLEARANCE, CLOSEST, FRAME_COUNT, FRAME_RATE, Scene, Thing
from vidgraph.corpus.types import Box, Caption

CAPTIONS_PER_CLIP = 4
# Each {} is a colour and a shape: the mover, then its landmark.
WORDINGS = {
    "towards": (
        "a {} moves towards a {}",
        "the {} slides towards the {}",
        "a {} approaches a {}",
        "the {} is heading towards a {}",
        "a {} comes closer to the {}",
    ),
    "away": (
        "a {} moves away from a {}",
        "the {} slides away from the {}",
        "a {} leaves a {} behind",
        "the {} is backing away from a {}",
        "a {} retreats from the {}",
    ),
    "around": (
        "a {} moves around a {}",
        "the {} swings around the {}",
        "a {} circles a {}",
        "the {} is going around a {}",
        "a {} orbits the {}",
    ),
    "past": (
        "a {} moves past a {}",
        "the {} slides past the {}",
        "a {} passes a {}",
        "the {} is gliding past a {}",
        "a {} goes by the {}",
    ),
}
PREDICATES = {"towards": "approaching", "away": "leaving", "around": "circling", "past": "passing"}
_BESIDE = (CLOSEST + CLEARANCE) / 2  # Objects nearer than this are beside each other.
_RELATED = 60  # Objects further apart than this have no spatial relation.


def captions_of(scene: Scene, chance: random.Random) -> tuple[Caption, ...]:
    named = (scene.mover, scene.landmark)
    captions = []
    for wording in chance.sample(WORDINGS[scene.action], CAPTIONS_PER_CLIP):
        text = wording.format(*(f"{thing.colour} {thing.shape}" for thing in named))
        tokens = tuple(text.split())
        boxes = tuple(
            _box(thing, chance.randrange(BOX_FRAMES), words=(tokens.index(thing.shape),))
            for thing in named
        )
        captions.append(Caption(text, tokens, boxes))
    return tuple(captions)


def objects_of(scene: Scene) -> tuple[Box, ...]:
    return tuple(
        _box(thing, part, attributes=_attributes(scene, thing, _frame_on_screen(part)))
        for part in range(BOX_FRAMES)
        for thing in scene.things
    )


def _frame_on_screen(part: int) -> int:
    """At the middle of one of the clip's equal parts."""
    return (2 * part + 1) * FRAME_COUNT // (2 * BOX_FRAMES)


def _box(thing: Thing, part: int, **labels: Any) -> Box:
    time = round((part + 0.5) / BOX_FRAMES * FRAME_COUNT / FRAME_RATE, 3)
    xyxy = box_of(thing, _frame_on_screen(part))
    return Box(xyxy, (thing.shape,), frame=part, time=time, **labels)


def _attributes(scene: Scene, thing: Thing, frame: int) -> tuple[str, ...]:
    """Only what one frame shows. The mover's blur shows that it moves."""
    others = (other.track[frame] for other in scene.things if other is not thing)
    holds = {
        thing.colour: True,
        "moving": thing is scene.mover,
        "alone": all(math.dist(thing.track[frame], other) > _BESIDE for other in others),
    }
    return tuple(name for name, true in holds.items() if true)


def relationships_of(scene: Scene, frame: int, image_id: int) -> dict[str, Any]:
    """One frame's entry in Visual Genome's `relationships.json`."""
    entries = []
    for number, thing in enumerate(scene.things):
        x1, y1, x2, y2 = map(round, box_of(thing, frame))
        box = {"x": x1, "y": y1, "w": x2 - x1, "h": y2 - y1}
        entries.append({"object_id": 10 * image_id + number, "name": thing.shape, **box})
    relationships = [
        {"predicate": predicate, "subject": entries[first], "object": entries[second]}
        for first, second in itertools.permutations(range(len(entries)), 2)
        if (predicate := _predicate(scene, scene.things[first], scene.things[second], frame))
    ]
    return {"image_id": image_id, "relationships": relationships}


def _predicate(scene: Scene, subject: Thing, other: Thing, frame: int) -> str | None:
    if subject is scene.mover and other is scene.landmark:
        return PREDICATES[scene.action]
    right, down = subject.track[frame] - other.track[frame]
    if math.hypot(right, down) > _RELATED:
        return None
    if abs(right) > abs(down):
        return "right of" if right > 0 else "left of"
    return "below" if down > 0 else "above"
