"""Which words name an object, so that a model gives them a box."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from vidgraph.corpus.text import caption_words
from vidgraph.corpus.types import Corpus


def lemma(word: str) -> str:
    import simplemma  # The self-test and the benchmarks run without it.

    return simplemma.lemmatize(word, "en").lower()


def object_words(corpus: Corpus, words: Iterable[str]) -> dict[str, str]:
    """Word -> the class that training boxes give it most often, or else that is its lemma."""
    if not corpus.classes:
        return {}
    annotated: dict[str, Counter[str]] = defaultdict(Counter)
    for caption in (c for clip in corpus.split("train") for c in clip.captions if c.boxes):
        said, word_of_token = caption_words(caption)
        for token, class_ in caption.box_uses():
            if token in word_of_token:
                annotated[said[word_of_token[token]]][class_] += 1
    classes = {name.lower(): name for name in corpus.classes}
    found = {}
    for word in words:
        if counts := annotated.get(word):
            found[word] = max(sorted(counts), key=counts.__getitem__)
        elif name := classes.get(word) or classes.get(lemma(word)):
            found[word] = name
    return found
