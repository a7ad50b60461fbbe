"""The words that a model knows, and their ids."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

PAD, START, END, UNKNOWN = range(4)
MARKERS = ("<pad>", "<start>", "<end>", "<unk>")


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...] = MARKERS  # By id, so it starts with MARKERS.

    def extended(self, sentences: Iterable[list[str]], min_count: int) -> "Vocabulary":
        """Adds the new words that are used `min_count` times, commonest first. Old ids stay."""
        counts = Counter(word for sentence in sentences for word in sentence)
        new = [word for word, uses in counts.items() if uses >= min_count and word not in self._ids]
        return Vocabulary((*self.words, *sorted(new, key=lambda word: (-counts[word], word))))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.words)}

    def encode(self, words: Iterable[str]) -> list[int]:
        """One id for each word; START and END are not added."""
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The words before the first END, less PAD and START."""
        said = takewhile(lambda id_: id_ != END, ids)
        return [self.words[id_] for id_ in said if id_ not in (PAD, START)]

    def __len__(self) -> int:
        return len(self.words)
