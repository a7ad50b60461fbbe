"""Measures `--check` on a table with `video`, `caption` and `split`.

python -m tools.score_check TABLE VIDEOS [TEST_CLIPS]

Each clip gives one true caption, and is a wrong one's frames for all other clips of its split.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from vidgraph.captioning.check import MIN_MATCH, SAMPLING, Checker, distinct_frames
from vidgraph.io.files import digest
from vidgraph.video.index import span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video

FALSE_ALARMS = 0.07


def matches(checker: Checker, captions: dict[Path, str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the matches of the clips' own captions, and those of each other's."""
    judge, seen = checker.load(), []
    for video in captions:
        spans = [span_of(video, index := index_video(video), None, None)]
        [(_, arrays)] = sample_video(video, index, spans, SAMPLING, None)
        seen.append(judge.embed_frames(distinct_frames(SampledClip(arrays))).cpu().numpy())
    said = [judge.embed_caption(caption).cpu().numpy() for caption in captions.values()]
    cosines, own = np.inner(seen, said), np.eye(len(seen), dtype=bool)
    return cosines[own], cosines[~own]


def main(table: str, videos: str, test_clips: str | None = None) -> None:
    splits: dict[str, dict[Path, list[str]]] = defaultdict(lambda: defaultdict(list))
    with Path(table).open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            splits[row["split"]][Path(videos, row["video"])].append(row["caption"])
    checker, limits = Checker("auto"), {"the product's": MIN_MATCH}
    for split, most in (("val", None), ("test", test_clips and int(test_clips))):
        clips = sorted(splits[split], key=lambda video: digest(video.name))[: most or None]
        true, wrong = matches(
            checker, {clip: min(splits[split][clip], key=digest) for clip in clips}
        )
        limits[f"{split}'s"] = float(np.quantile(true, FALSE_ALARMS))
        for name, limit in limits.items():
            print(
                f"{split}, {len(clips)} clips, at {name} threshold of {limit:.4f}: flags "
                f"{(true < limit).mean():.1%} of true and {(wrong < limit).mean():.1%} of wrong",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
