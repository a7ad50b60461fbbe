import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidgraph.captioning.wording import as_picture, blank_caption, cleaned


@pytest.mark.parametrize(
    ("colours", "caption"),
    [
        ([(0, 0, 0), (16, 16, 16)], "A black screen."),
        ([(250, 250, 245)], "A white screen."),
        ([(0, 0, 200)], "A blue screen."),
        ([(255, 140, 0)], "An orange screen."),
        ([(0, 0, 0), (255, 255, 255)], "A blank screen."),
    ],
)
def test_a_blank_caption_names_the_colour(colours, caption):
    assert blank_caption(np.array(colours)) == caption


def test_a_frozen_segment_is_a_picture():
    assert as_picture("A camel is walking by.", True) == "A still picture of a camel walking by."
    for other in ("Camels walk.", "A man sits while a dog is running.", "The sky is blue."):
        assert as_picture(other, True) == f"A still picture: {other}"
    assert as_picture("The video shows a camel.", True) == "The picture shows a camel."
    assert as_picture("He plays the video game.", False) == "He plays the video game."


def test_no_sentence_is_repeated_and_paragraphs_stay():
    text = "A dog runs. It barks.\n\nA cat sits. It barks! A dog runs"
    assert cleaned(text, None) == "A dog runs. It barks.\n\nA cat sits."
    assert cleaned("犬が走る。犬が走る。", "static") == "犬が走る。"


@pytest.mark.parametrize(
    ("camera", "said", "left"),
    [
        (
            "pan left",
            "A barn. The camera then zooms in. Hay lies there.",
            "A barn. Hay lies there.",
        ),
        ("pan left", "A barn. The camera slowly pans from left to right.", "A barn."),
        ("pan left", "A barn. The camera pans left and then zooms in.", "A barn."),
        ("pan left", "A barn. The camera remains static.", "A barn."),
        ("moving", "A barn. The camera does not move.", "A barn."),
        ("zoom out", "A dog runs as the camera zooms in.", "A dog runs."),
        ("static", "As the camera pans, a dog runs.", "A dog runs."),
        ("static", "A dog runs, and the camera follows it.", "A dog runs."),
        ("static", "The camera then zooms in on a red barn.", "The video shows a red barn."),
        ("static", "The video zooms out to reveal a field.", "The video shows a field."),
        ("static", "The camera shows a barn, and then zooms in.", "The camera shows a barn."),
        ("static", "The camera follows a dog as it runs.", "The video shows a dog as it runs."),
        ("static", "As the camera pans over a field, a dog runs.", "A dog runs."),
        ("pan right", "The camera pans. It then pans left. We zoom in.", "The camera pans."),
        ("static", "A barn. Camera motion: zoom in. There is a slow pan.", "A barn."),
        ("zoom out", "A barn.\n**Camera:** Slow zoom-in.", "A barn."),
        ("static", "The video opens with a slow zoom in on a barn.", "The video shows a barn."),
        ("static", "A barn. The camera, which is handheld, shifts left.", "A barn."),
        ("pan left", "A static shot of a barn.", "A shot of a barn."),
        ("tilt up", "The camera zooms in.", "The camera tilts up."),
    ],
)
def test_a_move_that_did_not_happen_goes_and_the_rest_stays(camera, said, left):
    assert cleaned(said, camera) == left


@pytest.mark.parametrize(
    ("camera", "said"),
    [
        ("zoom in", "The camera then zooms in on a barn."),
        ("pan left", "The camera pans from right to left across a field."),
        ("pan right", "The camera follows a dog, which turns left."),
        ("pan right", "The camera pans as a man walks in and moves left."),
        ("tilt up", "The camera pans up a tower."),
        ("moving", "The camera zooms in."),
        ("static", "The camera remains still. The camera does not move."),
        ("static", "A man with a camera follows a bird. A car zooms past two pans."),
        ("static", "A man looking at the camera moves his hands."),
        ("static", "A woman holds the camera still. A bee lands, and it zooms off."),
        ("pan left", "A woman holds the camera still."),
        ("static", "The video shows pots and pans on a stove."),
        ("static", "There is a pan on the stove. A static shot of a cook."),
        ("pan left", "A panning shot of a barn. Camera movement: a slow pan to the left."),
        ("static", "She shows the camera a pan. The video shows a quick pan-fried dish."),
        (None, "The camera zooms in."),
    ],
)
def test_a_true_move_and_other_uses_of_its_words_stay(camera, said):
    assert cleaned(said, camera) == said


def test_a_moving_camera_keeps_only_the_moves_that_it_made():
    said = "It pans left. The camera then zooms in. The camera pans right. The camera moves."
    left = cleaned(said, "moving", frozenset({"pan left", "pan right"}))
    assert left == "It pans left. The camera pans right. The camera moves."


PIECES = ["The camera pans", " left", " as", " a dog runs", ",", ".", " ", "\n", " on"]


@given(st.lists(st.sampled_from(PIECES)), st.sampled_from(["static", "zoom in", "moving"]))
def test_cleaning_never_empties_a_caption(pieces, camera):
    assert bool(cleaned(text := "".join(pieces), camera)) == bool(text.strip())
