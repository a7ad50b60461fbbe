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


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A red ball lies on a floor. There are no people.", "ball floor"),
        ("A ball without a logo.", "ball"),
        ("A street with no cars, buses or people.", "street"),
        ("A man with no hat and a red coat.", "man coat"),
        ("A boy is not wearing a helmet or gloves on his bike.", "boy bike"),
        ("A boy rides a bike without wearing a helmet.", "boy bike"),
        ("There aren't any clouds in the sky.", "sky"),
        ("There is no sign of a dog in the yard.", "yard"),
        ("The driver is not visible in the car.", "car"),
        ("Neither a cat nor a dog is on the sofa.", "sofa"),
        ("A shirtless man, not a woman, cooks pasta.", "man pasta"),
        ("The room is empty of furniture.", "room"),
        ("A still picture: A camel.", "camel"),
        ("The room lacks windows.", "room"),
        ("She uses a fork instead of a spoon.", "fork"),
        ("The dog does not catch the ball.", "dog ball"),
        ("The man is not running.", "man"),
        ("A car passes a no parking sign.", "car sign"),
        (
            "A red ball rolls in slow motion, creating a playful atmosphere. The camera pans.",
            "ball",
        ),
        ("The camera slowly zooms in on a horse in a harness.", "horse harness"),
        ("A chef works with precision and skill, conveying a sense of calmness.", "chef"),
        ("A cook washes the pans.", "cook pans"),
        ("A RED BALL ROLLS PAST A WALL.", "BALL WALL"),
        ("A RED BALL BOUNCES NEAR A WALL.", "BALL WALL"),
        ("A Red Ball Bounces Near a Wall", "Ball Wall"),
        ("A red BALL BOUNCES near a wall in front of the TV.", "BALL wall TV"),
    ],
)
def test_what_is_absent_or_abstract_is_no_phrase_and_capitals_change_nothing(caption, words):
    assert [phrase.word for phrase in noun_phrases(caption)] == words.split()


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
