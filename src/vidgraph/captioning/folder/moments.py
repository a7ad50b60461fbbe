"""Shows a ranked list of moments, such as a search's hits, as a review page."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vidgraph.captioning.folder.folder import CaptionFolder
from vidgraph.captioning.writers.review import Reviewed, review_page, stills_of
from vidgraph.predictions import Prediction
from vidgraph.video.worker import DecoderProcess


class Moment(NamedTuple):
    video: Path
    start: float
    end: float
    query: str
    score: float


def moments_page(
    moments: Iterable[Moment], folder: Path, source: Path | CaptionFolder, decoder: DecoderProcess
) -> str:
    """Return a page that will lie in `folder`, with the moments in the order given."""
    reviewed = []
    for moment in moments:
        segments = [Prediction("", start=moment.start, end=moment.end)]
        stills = decoder.call(stills_of, moment.video, segments)
        reviewed.append(Reviewed(moment.video, segments, stills))
    return review_page(reviewed, folder, source if isinstance(source, Path) else source.path)
