"""Takes another system's captions into a run, for exactly the run's clips."""

import logging
from collections.abc import Sequence
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics import matching
from vidgraph.metrics.prediction_files import read_predictions
from vidgraph.predictions import Prediction, Predictions
from vidgraph.tables.chosen import quoted

log = logging.getLogger(__name__)


def outside_predictions(files: Sequence[Path], corpus: Corpus) -> dict[str, Predictions]:
    """By split. The validation split may be left out, but no split may be there in part."""
    read = (read_predictions(file).named_as_in(corpus) for file in files)
    given = [caption for file in read for caption in file.captions]
    place = ", ".join(map(str, files))
    if not given:
        raise VidgraphError(f"{place} holds boxes but no captions. Give the system's captions.")
    matched, splits = matching.match(given, corpus.clips), {}
    for split in ("val", "test"):
        clips = [clip.id for clip in corpus.split(split)]
        missing = [clip for clip in clips if clip not in matched]
        if missing and (split == "test" or missing != clips):
            raise VidgraphError(
                f"{place} lacks {len(missing):,} of the {len(clips):,} {split} clips: "
                f"{quoted(missing)}. A row needs them all, or it would not compare with "
                "the others. Add them, or score the file alone with `vidgraph score`."
            )
        splits[split] = {c: Prediction(matched[c].caption, [], []) for c in clips if c in matched}
    if corpus.split("val") and not splits["val"]:
        log.warning("%s has no validation clips, so it is reported but can't be ranked.", place)
    empty = [clip for clip, one in matched.items() if not one.caption]
    matching.warn_of("Empty captions, which score 0", empty)
    return splits
