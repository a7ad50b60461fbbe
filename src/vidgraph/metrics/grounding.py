"""The `grounding` protocol, by the rules of the ActivityNet-Entities scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import simplemma

from vidgraph.corpus.boxes import HIT_OVERLAP, box_frame, overlaps
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.measure import Measure, Outcomes, Unavailable, mean_formula, numbered, ratio
from vidgraph.metrics.scores import DOES_NOT_GROUND
from vidgraph.predictions import GroundedWord, Prediction

F1_METRICS = ("F1_all", "F1_loc", "F1_all_per_sent", "F1_loc_per_sent")
GROUNDING_METRICS = (*F1_METRICS, "localization")
NO_TRUE_SENTENCES = "it needs boxes for the words of the reference sentences"
WITHHELD = "withheld: only the data set's own server has these boxes"
# CoreNLP, which the official script uses, has these lemmas, and simplemma does not.
_POSSESSIVES = {"his": "he", "her": "she", "its": "its", "their": "they"}

Verdict = tuple[str, bool]  # A class, and whether one word of it was a hit.


@dataclass(frozen=True)
class Sentence:
    """A true sentence, whose boxes all name their frame, and the words that were grounded."""

    video: str
    truth: Caption
    grounded: Sequence[GroundedWord] | None  # None if the submission lacks the segment.

    def classes(self) -> dict[int, str]:
        """The class of each annotated token: the one that its first box gives."""
        return dict(reversed(self.truth.box_uses()))

    def hits(self, token: int, word: GroundedWord | None) -> bool:
        """Whether `word` covers any of the token's boxes, in that box's frame."""
        return word is not None and any(
            overlaps(np.array(word.boxes[box.frame]), box.xyxy) > HIT_OVERLAP
            for box in self.truth.boxes
            if token in box.words and box.frame is not None
        )


@cache
def _lemma(word: str) -> str:
    word = word.lower()
    return _POSSESSIVES.get(word) or simplemma.lemmatize(word, lang="en").lower()


def _precision(sentence: Sentence, count_wrong_words: bool) -> list[Verdict]:
    earliest = {name: token for token, name in sorted(sentence.truth.box_uses(), reverse=True)}
    annotated = sentence.classes()
    tokens = [t for at, t in enumerate(sentence.truth.tokens) if at not in annotated and t.strip()]
    verdicts = []
    for word in sentence.grounded or ():
        if word.name in earliest:
            verdicts.append((word.name, sentence.hits(earliest[word.name], word)))
        # A word that the sentence has, but the annotators gave no box, is neither hit nor miss.
        elif count_wrong_words and _lemma(word.name) not in map(_lemma, tokens):
            verdicts.append((word.name, False))
    return verdicts


def _recall(sentence: Sentence, count_wrong_words: bool) -> list[Verdict]:
    first = {word.name: word for word in reversed(sentence.grounded or ())}
    return [
        (name, sentence.hits(token, first.get(name)))
        for token, name in sentence.classes().items()
        if name in first or count_wrong_words or sentence.grounded is None
    ]


def _harmonic_mean(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return ratio(2 * precision * recall, precision + recall)


def _class_f1(sums: np.ndarray) -> np.ndarray:
    """For each class: precision's hits and words, recall's, and whether it is in the divisor."""
    right, predicted, found, wanted, uses = np.split(sums, 5, axis=-1)
    classes = (uses > 0).sum(axis=-1)
    precision = ratio(ratio(right, predicted).sum(axis=-1), classes)
    return _harmonic_mean(precision, ratio(ratio(found, wanted).sum(axis=-1), classes))


def _class_accuracy(sums: np.ndarray) -> np.ndarray:
    """For each class: hits, and words."""
    found, wanted = np.split(sums, 2, axis=-1)
    return ratio(ratio(found, wanted).sum(axis=-1), (wanted > 0).sum(axis=-1))


def _tally(sentences: Sequence[Sentence], verdicts: Sequence[list[Verdict]]) -> np.ndarray:
    """[hits or words, video, annotated class]. Other classes have no hits, and so add nothing."""
    videos = numbered([sentence.video for sentence in sentences])
    classes = numbered([name for sentence in sentences for _, name in sentence.truth.box_uses()])
    counts = np.zeros((2, len(videos), len(classes)))
    for sentence, own in zip(sentences, verdicts, strict=True):
        for name, hit in own:
            if name in classes:
                counts[0, videos[sentence.video], classes[name]] += hit
                counts[1, videos[sentence.video], classes[name]] += 1
    return counts


def _hit_rate(verdicts: Sequence[Verdict]) -> np.ndarray:
    return np.array(sum(hit for _, hit in verdicts) / max(1, len(verdicts)))


def _f1(sentences: Sequence[Sentence], count_wrong_words: bool) -> tuple[Measure, Measure]:
    """Averaged over classes, and over sentences."""
    precisions = [_precision(s, count_wrong_words) if s.truth.boxes else [] for s in sentences]
    recalls = [_recall(sentence, count_wrong_words) for sentence in sentences]
    uses = [[(name, s.grounded is not None) for _, name in s.truth.box_uses()] for s in sentences]
    by_class = [*_tally(sentences, precisions), *_tally(sentences, recalls)]
    submitted, _ = _tally(sentences, uses)
    videos = numbered([sentence.video for sentence in sentences])
    by_sentence = np.zeros((len(videos), 2))
    for sentence, precision, recall in zip(sentences, precisions, recalls, strict=True):
        # Officially, a submitted segment that has no boxes at all stays in the divisor.
        if sentence.grounded is not None and (recall or not sentence.truth.boxes):
            f1 = _harmonic_mean(_hit_rate(precision), _hit_rate(recall))
            by_sentence[videos[sentence.video]] += (f1, 1)
    return Measure(np.hstack([*by_class, submitted]), _class_f1), Measure(by_sentence, mean_formula)


def f1_scores(sentences: Sequence[Sentence]) -> Outcomes:
    """For words grounded in generated captions. `all` also counts wrong and missing words."""
    f1_all, all_per_sentence = _f1(sentences, count_wrong_words=True)
    f1_loc, loc_per_sentence = _f1(sentences, count_wrong_words=False)
    return dict(zip(F1_METRICS, (f1_all, f1_loc, all_per_sentence, loc_per_sentence), strict=True))


def localization(sentences: Sequence[Sentence]) -> Measure:
    """For words grounded in the true sentences, which are looked up by their index."""
    verdicts = []
    for s in sentences:
        first = {word.index: word for word in reversed(s.grounded or ())}
        verdicts.append([(name, s.hits(at, first.get(at))) for at, name in s.classes().items()])
    return Measure(np.hstack([*_tally(sentences, verdicts)]), _class_accuracy)


def no_grounding(reason: str = DOES_NOT_GROUND) -> Outcomes:
    return dict.fromkeys(GROUNDING_METRICS, Unavailable(reason))


def grounding_outcomes(
    corpus: Corpus, clips: Sequence[Clip], predictions: Mapping[str, Prediction]
) -> Outcomes:
    """Each caption with boxes is one of the official scorer's sentences.

    The words of a clip that has no prediction are misses.
    """
    if all(prediction.objects is None for prediction in predictions.values()):
        return no_grounding()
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
