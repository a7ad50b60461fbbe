"""Grounding scores of the clips of any corpus that has boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidgraph.corpus.boxes import box_frame
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.grounding import GROUNDING_METRICS, Sentence, f1_scores, localization
from vidgraph.metrics.measure import Outcomes, Unavailable
from vidgraph.metrics.scores import DOES_NOT_GROUND
from vidgraph.models.predictions import Prediction

NO_TRUE_SENTENCES = "it needs boxes for the words of the true sentences"
WITHHELD = "withheld: only the data set's own server has these boxes"


def no_grounding(reason: str) -> Outcomes:
    return dict.fromkeys(GROUNDING_METRICS, Unavailable(reason))


def grounding_outcomes(
    corpus: Corpus, clips: Sequence[Clip], predictions: Mapping[str, Prediction]
) -> Outcomes:
    """Each caption with boxes is one of the official scorer's sentences.

    The words of a clip that has no prediction are misses.
    """
    if all(prediction.objects is None for prediction in predictions.values()):
        return no_grounding(DOES_NOT_GROUND)
    if not any(box.words for clip in clips for caption in clip.captions for box in caption.boxes):
        withheld = any(clip.split in corpus.withheld_splits for clip in clips)
        return no_grounding(WITHHELD if withheld else "no word of these captions has a box")

    generated, true = [], []
    for clip in clips:
        for number in [n for n, caption in enumerate(clip.captions) if caption.boxes] or [0]:
            truth, objects, words = clip.captions[number], None, None
            if prediction := predictions.get(clip.id):
                truth, objects = _on_frames(corpus, clip, truth, prediction), prediction.objects
                words = prediction.true_sentences[number] if prediction.true_sentences else None
            generated.append(Sentence(clip.video, truth, objects))
            true.append(Sentence(clip.video, truth, words))
    if all(sentence.grounded is None for sentence in true):
        return f1_scores(generated) | {"localization": Unavailable(NO_TRUE_SENTENCES)}
    return f1_scores(generated) | {"localization": localization(true)}


def _on_frames(corpus: Corpus, clip: Clip, caption: Caption, prediction: Prediction) -> Caption:
    if corpus.box_frames not in (None, len(prediction.times)):
        raise VidgraphError(
            f'Clip "{clip.id}" was grounded in {len(prediction.times)} frames, but its boxes '
            f"count in {corpus.box_frames}. Set `frames` to {corpus.box_frames}."
        )
    boxes = (replace(box, frame=box_frame(box, clip, prediction.times)) for box in caption.boxes)
    return replace(caption, boxes=tuple(boxes))
