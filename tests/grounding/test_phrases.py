import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidgraph.corpus.text import words_of
from vidgraph.grounding.phrases import noun_phrases


@pytest.mark.parametrize(
    ("caption", "phrases"),
    [
        ("A man in a red shirt throws a ball.", ["A man", "a red shirt", "a ball"]),
        ("The video shows two dogs in the background.", ["two dogs"]),
        ("She gives it to him.", []),
        ("A group of people stand near a bus.", ["people", "a bus"]),
        ("a dog tugs on his red leash", ["a dog", "his red leash"]),
        ("Two dogs meeting near a brick building", ["Two dogs", "a brick building"]),
        ("Man holding stick", ["Man", "stick"]),
        ("A greyhound walks past a few puddles", ["A greyhound", "a few puddles"]),
        ("A close-up of an onion", ["an onion"]),
        ("A girl in a red top holds a camera.", ["A girl", "a red top", "a camera"]),
        ("A photo of a cat on top of a box, facing the camera.", ["a cat", "a box"]),
        ("", []),
        ("?!", []),
    ],
)
def test_only_things_are_phrases(caption, phrases):
    assert [phrase.text for phrase in noun_phrases(caption)] == phrases


def test_a_head_is_spelled_as_typed_and_knows_its_place():
    found = noun_phrases("Zoë\u2019s brown Dog chases two cats.")
    assert [(p.word, p.position, p.lemma) for p in found] == [("Dog", 3, "dog"), ("cats", 6, "cat")]


def test_a_head_keeps_its_hyphens():
    assert noun_phrases("He wears a gray T-shirt.")[0].word == "T-shirt"


@given(
    st.lists(st.sampled_from(["a dog", "İs", "犬", "'s", "T-shirt", ",", "\n", "the 2 men", "ß"]))
)
def test_every_phrase_lies_in_its_caption(pieces):
    caption = " ".join(pieces)
    for phrase in noun_phrases(caption):
        assert phrase.word in phrase.text and phrase.text in caption
        assert 0 <= phrase.position < len(words_of(caption))
