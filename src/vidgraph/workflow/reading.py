"""Says how a run read its data, and whether that changes the clips of an earlier run."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from vidgraph.corpus.splits import MADE_SPLIT
from vidgraph.corpus.types import CORPUS_FORMAT
from vidgraph.errors import VidgraphError
from vidgraph.tables.lookalikes import say_which
from vidgraph.workflow.dataset import DatasetPlan


def announce_reading(plan: DatasetPlan) -> None:
    if not plan.generated:
        for line in (*plan.corpus.reading, *_changes(plan)):
            print(f"[{plan.name}] {line}", file=sys.stderr)


def _changes(plan: DatasetPlan) -> Iterator[str]:
    earlier = []
    with suppress(VidgraphError):
        earlier = CORPUS_FORMAT.read(plan.root / "corpus.json")["clips"]
    splits = {clip["video"]: clip["split"] for clip in earlier}
    now = {clip.video: clip.split for clip in plan.corpus.clips}
    if moved := [video for video in now if splits.get(video, now[video]) != now[video]]:
        made = MADE_SPLIT in plan.corpus.reading
        cure = "" if made else f" To have the split made for you, set {say_which('split=')}."
        yield (
            f'The split of {len(moved):,} videos has changed, as for "{moved[0]}" '
            f"({splits[moved[0]]}, now {now[moved[0]]}). So the models are trained again, and the "
            f"earlier ones are kept.{cure}"
        )
    spans = {(clip["video"], clip["start"], clip["end"]) for clip in earlier}
    gone = spans - {(clip.video, clip.start, clip.end) for clip in plan.corpus.clips}
    if recut := sorted({video for video, _, _ in gone if video in now}):
        yield (
            f"The clips of {len(recut):,} videos have different times from the last run, such as "
            f'those of "{recut[0]}". So they are sampled again; the earlier results are kept.'
        )
    elif earlier and not splits.keys() & now.keys():
        yield "No video has the name that it had in the last run, so all are sampled again."
    yield from _caption_changes(earlier, plan)


def _caption_changes(earlier: list[dict[str, Any]], plan: DatasetPlan) -> Iterator[str]:
    """Name the clips whose captions are not the last run's, and say how to go on with those."""
    texts = {clip["id"]: [caption["text"] for caption in clip["captions"]] for clip in earlier}
    changed = [c for c in plan.corpus.clips if texts.get(c.id) != [one.text for one in c.captions]]
    if earlier and changed:
        first = changed[0]
        yield (
            f"The captions of {len(changed):,} clips are new or differ from the last run's, as for "
            f'"{first.id}" (captions: {len(texts.get(first.id, ()))}, now {len(first.captions)}). '
            "Models that train or validate on them are trained again, and the earlier ones are "
            f"kept. To keep the last run's captions, copy {plan.root / 'corpus.json'} before a "
            "run replaces it, and set `data.captions` to the copy."
        )
