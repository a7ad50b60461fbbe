"""Real clips, for the cases that start from video files."""

import os
from pathlib import Path

from vidgraph.errors import VidgraphError

VIDEOS = Path(__file__).parents[2] / "shared/data/msvd/videos"


def middling_videos(count: int) -> list[Path]:
    """Those of median size, since decoding costs more for a larger file."""
    folder = Path(os.environ.get("VIDGRAPH_BENCH_VIDEOS", VIDEOS))
    videos = [path for path in folder.glob("*") if path.suffix.lower() in (".avi", ".mp4")]
    if len(videos) < count:
        raise VidgraphError(
            f"It needs {count} real AVI or MP4 clips, and {folder} lacks them. "
            "Set VIDGRAPH_BENCH_VIDEOS to a folder of clips."
        )
    videos.sort(key=lambda path: (path.stat().st_size, path.name))
    return videos[(len(videos) - count) // 2 :][:count]
