"""Measures `vidgraph search` on one split of a table with `video`, `caption` and `split`.

python -m tools.score_search TABLE VIDEOS SPLIT [CAPTIONS_A_CLIP]

Each caption is a query among the split's clips, and should find its own.
"""

import csv
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from vidgraph.captioning.api import VideoSearch
from vidgraph.io.files import digest


def main(table: str, videos: str, split: str, captions_a_clip: str = "1") -> None:
    captions: dict[str, set[str]] = defaultdict(set)
    with Path(table).open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            if row["split"] == split:
                captions[row["video"]].add(row["caption"])
    with tempfile.TemporaryDirectory() as folder:
        for name in captions:
            Path(folder, name).symlink_to(Path(videos, name).resolve())
        search = VideoSearch(folder)
        is_own = [
            [hit.video.name == name for hit in search.find(query, top=5)]
            for name, own in captions.items()
            for query in sorted(own, key=digest)[: int(captions_a_clip)]
        ]
    first, five = (sum(any(hits[:top]) for hits in is_own) / len(is_own) for top in (1, 5))
    print(f"{split}, {len(captions)} clips, {len(is_own)} queries: R@1 {first:.1%}, R@5 {five:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
