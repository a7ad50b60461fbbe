"""Has any backend caption the validation and test splits of a run."""

from vidgraph.captioning.backends.base import Backend, describe_in_batches
from vidgraph.models.data import Data
from vidgraph.predictions import Predictions, example_clips


def predict_splits(backend: Backend, data: Data, explain: bool) -> dict[str, Predictions]:
    """Return the predictions by split. `explain` gives the example clips insights."""
    backend.load(extractors=False)
    predictions = {}
    for split in ("val", "test"):
        clips = data.corpus.split(split)
        examples = example_clips(clips)
        shown = {clip.id for clip in examples}
        others = [clip for clip in clips if clip.id not in shown]
        described = describe_in_batches(backend, examples, data, explain)
        described += describe_in_batches(backend, others, data)
        by_id = {clip.id: one for clip, one in zip(examples + others, described, strict=True)}
        predictions[split] = {clip.id: by_id[clip.id] for clip in clips}
    return predictions
