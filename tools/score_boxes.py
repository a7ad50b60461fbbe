"""Scores the JSON of `vidgraph ground` against the boxes in its table, which is JSON Lines.

python -m tools.score_boxes TABLE GROUNDED
"""

import json
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torchvision.ops import box_iou

from vidgraph.corpus.text import words_of

Entry = dict[str, Any]


def track_of(phrase: str, entry: Entry) -> list[Entry]:
    """That of the object whose head noun comes last in the phrase."""
    words = words_of(phrase)
    fitting = [named for named in entry["objects"] if named["word"].lower() in words]

    def fit(named: Entry) -> tuple[int, int]:
        return words.index(named["word"].lower()), len({*words} & {*words_of(named["phrase"])})

    return max(fitting, key=fit)["track"] if fitting else []


def hits(row: Entry, entry: Entry, frames: int = 8) -> Iterator[bool]:
    """For each boxed phrase, and each sampled frame. Any of a phrase's true boxes will do."""
    true: dict[str, dict[float, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for box in row.get("boxes", []):
        true[box["word"]][box["time"]].append(box["box"])
    for phrase, by_time in true.items():
        times, track = sorted(by_time), track_of(phrase, entry)
        for seen in track:
            boxes = by_time[times[bisect_left(times, seen["time"] - 0.01)]]
            yield bool(box_iou(torch.tensor(boxes), torch.tensor([seen["box"]])).max() > 0.5)
        yield from [False] * (min(frames, len(times)) - len(track))


def main(table: str, grounded: str) -> None:
    rows = list(map(json.loads, Path(table).read_bytes().splitlines()))
    entries = json.loads(Path(grounded).read_bytes())
    found = [hit for pair in zip(rows, entries, strict=True) for hit in hits(*pair)]
    lacking = sum(len(entry["unsupported"]) for entry in entries)
    phrases = lacking + sum(len(entry["objects"]) for entry in entries)
    if found:
        print(f"IoU over 0.5: {sum(found)} of {len(found)} ({sum(found) / len(found):.1%})")
    print(f"Unsupported: {lacking} of {phrases} phrases ({lacking / phrases:.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
