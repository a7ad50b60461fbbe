"""What the workflow needs to know of the generated data set before it exists."""

from vidgraph.corpus.annotations import ReaderSpec
from vidgraph.corpus.own_table import read_own_table
from vidgraph.corpus.types import SPLITS
from vidgraph.settings.data import ShapesSettings

READER = ReaderSpec(read_own_table, generated=True)
BOX_FRAMES = 10  # The sampled frames that its boxes are drawn on.


def places(settings: ShapesSettings) -> list[tuple[str, int]]:
    """Each clip's split, and its number within the split."""
    return [(split, number) for split in SPLITS for number in range(getattr(settings, split))]


def video_name(split: str, number: int) -> str:
    return f"{split}{number:04d}"


def video_names(settings: ShapesSettings) -> list[str]:
    return [video_name(split, number) for split, number in places(settings)]
