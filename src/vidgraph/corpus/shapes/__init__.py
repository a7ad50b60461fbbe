"""What the workflow needs to know of the generated data set before it exists."""

from vidgraph.corpus.annotations import ReaderSpec
from vidgraph.corpus.own_table import read_own_table
from vidgraph.corpus.types import SPLITS
from vidgraph.settings.data import ShapesSettings

READER = ReaderSpec(read_own_table, generated=True)
BOX_FRAMES = 10  # The sampled frames that its boxes are drawn on.


def video_names(settings: ShapesSettings) -> dict[str, tuple[str, int]]:
    """Each one with its split, and its number within the split."""
    places = [(split, number) for split in SPLITS for number in range(getattr(settings, split))]
    return {f"{split}{number:04d}": (split, number) for split, number in places}
