"""Which words name an object, so that a model gives them a box."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import simplemma

from vidgraph.corpus.text import caption_words
from vidgraph.corpus.types import Corpus


def object_words(corpus: Corpus, words: Iterable[str]) -> dict[str, str]:
    """Word -> the class that training boxes give it most often, or else that is its lemma."""
    if not corpus.classes:
        return {}
    annotated = _annotated_classes(corpus)
    classes = {name.lower(): name for name in corpus.classes}
    found = {}
    for word in words:
        if counts := annotated.get(word):
            found[word] = max(sorted(counts), key=counts.__getitem__)
        elif name := classes.get(word) or classes.get(simplemma.lemmatize(word, "en").lower()):
            found[word] = name
    return found


def _annotated_classes(corpus: Corpus) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in corpus.split("train"):
        for caption in clip.captions:
            if caption.boxes:
                words, word_of_token = caption_words(caption)
                for box in caption.boxes:
                    for token, name in zip(box.words, box.classes, strict=False):
                        if token in word_of_token:
                            counts[words[word_of_token[token]]][name] += 1
    return counts
