"""What `--draw` writes for one video."""

from collections.abc import Sequence
from pathlib import Path

from vidgraph.captioning.film import draw_film
from vidgraph.captioning.inputs import DRAWN_SUFFIX
from vidgraph.captioning.results import CaptionedSegment
from vidgraph.captioning.sheets import draw_sheets
from vidgraph.errors import VidgraphError
from vidgraph.video.probe import index_video


def draw_video(video: Path, segments: Sequence[CaptionedSegment], stem: Path) -> None:
    """Writes `stem.000.png` and so on, and `stem.captioned.mp4`. A job for a `DecoderProcess`."""
    index = index_video(video)
    sheets = [Path(f"{stem}.{place:03d}.png") for place in range(len(segments))]
    try:
        draw_sheets(video, index, segments, sheets)
        draw_film(video, index, segments, Path(f"{stem}{DRAWN_SUFFIX}"))
    except OSError as error:
        raise VidgraphError(
            f"{stem.parent}: the drawings of {video} can't be written ({error.strerror}). "
            "Choose another folder."
        ) from error
