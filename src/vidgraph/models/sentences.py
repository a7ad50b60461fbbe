"""Captions as word ids, with the regions that each annotated word should attend to."""

from dataclasses import dataclass

import numpy as np
import torch

from vidgraph.corpus.boxes import HIT_OVERLAP, box_frame, corpus_size, overlaps
from vidgraph.corpus.text import caption_words
from vidgraph.corpus.types import Box, Clip, Corpus
from vidgraph.models.batches import Features
from vidgraph.models.card import ModelCard
from vidgraph.models.interface import END, PAD, Captions


@dataclass(frozen=True, slots=True)
class Target:
    step: int
    word_class: int  # From 1.
    frame: int
    regions: np.ndarray  # Those of that frame that overlap the word's box.


@dataclass(frozen=True, slots=True)
class Sentence:
    words: list[int]  # Without END.
    targets: tuple[Target, ...] = ()


def training_sentences(
    corpus: Corpus, card: ModelCard, features: Features
) -> dict[str, list[Sentence]]:
    """By clip. Only a model with classes gets targets."""
    class_ids = {name: number for number, name in enumerate(card.classes, 1)}
    sentences = {}
    for clip in corpus.split("train"):
        boxed = bool(class_ids) and any(caption.boxes for caption in clip.captions)
        matcher = _Matcher(corpus, clip, features) if boxed else None
        found = []
        for caption in clip.captions:
            words, step_of = caption_words(caption)
            words = words[: card.recipe.text.max_words]
            targets = [
                Target(step_of[token], class_ids[name], *matcher.match(box))
                for box in caption.boxes
                for token, name in zip(box.words, box.classes, strict=False)
                if matcher and step_of.get(token, len(words)) < len(words) and name in class_ids
            ]
            found.append(Sentence(card.vocabulary.encode(words), tuple(targets)))
        sentences[clip.id] = found
    return sentences


class _Matcher:
    """I in HAST's Eq. 9, for the boxes of one clip."""

    def __init__(self, corpus: Corpus, clip: Clip, features: Features) -> None:
        assert features.regions is not None
        read = features.regions.read
        self.clip, self.times = clip, read(clip.id, "times")
        self.boxes = read(clip.id, "boxes") * (corpus_size(corpus, read(clip.id, "size")) * 2)
        self.counted = features.counted(read(clip.id, "scores"))

    def match(self, box: Box) -> tuple[int, np.ndarray]:
        frame = box_frame(box, self.clip, self.times)
        hits = overlaps(self.boxes[frame], box.xyxy) > HIT_OVERLAP
        return frame, np.flatnonzero(hits & self.counted[frame])


def as_captions(
    sentences: list[tuple[int, Sentence]], grid: tuple[int, ...] | None = None
) -> Captions:
    """`sentences` are (clip, sentence), longest first. A (frame, region) grid adds targets."""
    lengths = np.array([len(sentence.words) + 1 for _, sentence in sentences])
    words = np.full((len(sentences), lengths[0]), PAD)
    for row, (_, sentence) in enumerate(sentences):
        words[row, : lengths[row]] = [*sentence.words, END]
    arrays = {"clip": np.array([clip for clip, _ in sentences]), "words": words, "lengths": lengths}
    if grid is not None:
        positive, classes = np.zeros((*words.shape, *grid), bool), np.zeros_like(words)
        for row, (_, sentence) in enumerate(sentences):
            for target in sentence.targets:
                positive[row, target.step, target.frame, target.regions] = True
                classes[row, target.step] = target.word_class
        arrays |= {"positive": positive, "word_classes": classes}
    return Captions(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def longest_first(sentences: list[tuple[int, Sentence]]) -> list[tuple[int, Sentence]]:
    return sorted(sentences, key=lambda pair: -len(pair[1].words))
