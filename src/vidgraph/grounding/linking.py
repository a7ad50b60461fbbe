"""Links one phrase's boxes from frame to frame, so that it names one object throughout."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torchvision.ops import box_area, box_iou, generalized_box_iou, nms

from vidgraph.features.open_vocabulary.detector import Answer

SAME_OBJECT = 0.5  # Boxes with a larger IoU show one object.
# A frame lacks the object if no box there has this share of its best score in the clip.
PRESENT_SHARE = 0.2
_CANDIDATES = 5  # In a frame.
_LEAP_GROWTH = 4  # In area.
# What counts against a link, beside 1 - GIoU: the log of the scores' ratio, and each frame skipped.
_SCORE_CHANGE, _SKIPPED_FRAME = 0.5, 0.1


class Sighting(NamedTuple):
    frame: int
    box: tuple[float, ...]  # Corners, as shares of the picture.
    score: float


Track = list[Sighting]


def follow(
    answers: Sequence[Answer], query: int, min_score: float, taken: Sequence[Sighting] = ()
) -> Track:
    """The object that fits the query best over all frames, other than those `taken`."""
    by_frame = [
        _sightings(frame, answer, query, [other.box for other in taken if other.frame == frame])
        for frame, answer in enumerate(answers)
    ]
    best = max((one.score for found in by_frame for one in found), default=0.0)
    floor, tracks = max(min_score, PRESENT_SHARE * best), list[Track]()
    for found in by_frame:
        _extend(tracks, [one for one in found if one.score >= floor])
    return max(tracks, key=lambda track: sum(one.score for one in track), default=[])


def _sightings(
    frame: int, answer: Answer, query: int, taken: list[tuple[float, ...]]
) -> list[Sighting]:
    boxes, scores = torch.tensor(answer.boxes), torch.tensor(answer.scores[query])
    free = (scores > 0) & (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
    if taken:
        free &= (box_iou(boxes, boxes.new_tensor(taken)) <= SAME_OBJECT).all(dim=1)
    boxes, scores = boxes[free], scores[free]
    kept = nms(boxes, scores, SAME_OBJECT)[:_CANDIDATES]
    return [Sighting(frame, tuple(boxes[n].tolist()), float(scores[n])) for n in kept]


def _extend(tracks: list[Track], found: list[Sighting]) -> None:
    """The closest pairs first. So an object's own track keeps any other from jumping to it."""
    pairs = [
        (_distance(track[-1], one), place, number)
        for place, track in enumerate(tracks)
        for number, one in enumerate(found)
        if _may_follow(track[-1], one)
    ]
    waiting, free = set(range(len(tracks))), dict(enumerate(found))
    for _, place, number in sorted(pairs):
        if place in waiting and number in free:
            waiting.remove(place)
            tracks[place].append(free.pop(number))
    tracks += [[one] for one in free.values()]


def _may_follow(last: Sighting, new: Sighting) -> bool:
    """Samples lie far apart, so an object may leap, but not if it left or is of another size."""
    boxes = torch.tensor([last.box, new.box])
    smaller, larger = sorted(box_area(boxes).tolist())
    leaps = new.frame == last.frame + 1 and larger <= _LEAP_GROWTH * smaller
    return leaps or bool(box_iou(boxes[:1], boxes[1:]) > 0)


def _distance(last: Sighting, new: Sighting) -> float:
    overlap = float(generalized_box_iou(torch.tensor([last.box]), torch.tensor([new.box])))
    change = abs(math.log(new.score / last.score))
    return 1 - overlap + _SCORE_CHANGE * change + _SKIPPED_FRAME * (new.frame - last.frame - 1)
