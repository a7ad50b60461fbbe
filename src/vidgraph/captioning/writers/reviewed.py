"""A segment as a person's review leaves it."""

from dataclasses import dataclass, replace

from vidgraph.captioning.check import DOUBTFUL
from vidgraph.corpus.text import words_of
from vidgraph.io.escaping import one_line
from vidgraph.predictions import GroundedWord, Prediction


@dataclass(frozen=True)
class ReviewedSegment(Prediction):
    """Its `caption` is the corrected one, which is empty if the segment is left out."""

    draft: str = ""  # The model's caption.
    checked: bool = False  # A person has accepted it, corrected it or left it out.

    @property
    def left_out(self) -> bool:
        return self.checked and not self.caption

    @property
    def corrected(self) -> bool:
        return bool(self.caption) and self.caption != self.draft


def reviewed(
    segment: Prediction, video: str, caption: str | None = None, checked: bool = False
) -> ReviewedSegment:
    """Return a segment of `video` with a person's caption, or with None its own.

    What was found out about words that the caption no longer has is dropped.
    """
    fields = vars(segment).copy()
    fields.update(video=video, draft=segment.caption, checked=checked)
    if caption is not None and (caption != one_line(segment.caption) or not caption):
        objects = segment.objects and _still_named(segment.objects, segment.caption, caption)
        lacking = segment.unsupported and tuple(p for p in segment.unsupported if p in caption)
        fields.update(caption=caption, checked=True, match=None)
        fields.update(objects=objects, unsupported=lacking)
    if fields["checked"]:
        fields["flags"] = tuple(flag for flag in segment.flags if flag != DOUBTFUL)
    return ReviewedSegment(**fields)


def _still_named(objects: list[GroundedWord], old: str, new: str) -> list[GroundedWord]:
    """Move each object to its word in the new caption: the second "dog" to the second "dog"."""
    old_words, new_words, kept = words_of(old), words_of(new), []
    for named in objects:
        word = old_words[named.index]
        places = [place for place, other in enumerate(new_words) if other == word]
        if places := places[old_words[: named.index].count(word) :]:
            phrase = named.phrase and (named.phrase if named.phrase in new else named.word)
            kept.append(replace(named, index=places[0], phrase=phrase))
    return kept
