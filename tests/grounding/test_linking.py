"""Made-up detections, whose right tracks can be read off."""

import numpy as np

from vidgraph.features.open_vocabulary.detector import Answer
from vidgraph.grounding.grounder import assign
from vidgraph.grounding.linking import follow
from vidgraph.grounding.phrases import noun_phrases

LEFT, RIGHT = (0.0, 0.2, 0.25, 0.8), (0.75, 0.2, 1.0, 0.8)


def frame(*scores, boxes=(LEFT, RIGHT)):
    """A row of scores for each phrase."""
    return Answer(np.array(boxes, np.float32), np.array(scores, np.float32))


def sides(track):
    return "".join("L" if one.box[0] < 0.5 else "R" for one in track)


def test_a_man_stays_the_same_man_when_another_scores_higher_for_a_frame():
    frames = [frame([0.5, 0.3]), frame([0.3, 0.6]), frame([0.5, 0.2])]
    assert sides(follow(frames, 0, 0.1)) == "LLL"


def test_a_track_does_not_jump_to_another_man_when_its_own_leaves():
    frames = [frame([0.9, 0.2]), frame([0.9, 0.2]), frame([0.0, 0.3])]
    assert sides(follow(frames, 0, 0.1)) == "LL"


def test_a_lone_object_is_followed_across_the_picture():
    assert sides(follow([frame([0.5, 0]), frame([0, 0.5])], 0, 0.1)) == "LR"


def test_one_who_enters_elsewhere_later_is_another():
    assert sides(follow([frame([0.5, 0]), frame([0, 0]), frame([0, 0.4])], 0, 0.1)) == "L"


def test_the_black_dog_is_the_earlier_black_dog():
    phrases = noun_phrases("A white dog and a black dog play. The black dog jumps.")
    frames = [frame([0.6, 0.1], [0.1, 0.5], [0.1, 0.5])]
    assert list(map(sides, assign(phrases, frames, 0.2))) == ["L", "R", "R"]


def test_frames_without_the_thing_are_left_out():
    frames = [frame([score, 0]) for score in (0.6, 0.02, 0.5, 0.001)]
    assert [one.frame for one in follow(frames, 0, 0.01)] == [0, 2]


def test_a_phrase_with_no_good_box_is_unsupported():
    assert follow([frame([0.09, 0.05])], 0, 0.1) == []


def test_two_phrases_with_one_noun_get_two_objects_and_the_surer_chooses():
    twin = (0.01, 0.2, 0.26, 0.8)  # The left man again.
    frames = [frame([0.4, 0.3, 0.39], [0.7, 0.1, 0.6], boxes=(LEFT, RIGHT, twin))] * 2
    tracks = assign(noun_phrases("A man waves to a tall man."), frames, 0.05)
    assert list(map(sides, tracks)) == ["RR", "LL"]


def test_different_nouns_may_share_a_box_and_the_man_is_the_earlier_one():
    phrases = noun_phrases("A man is a cook, and the man smiles.")
    assert list(map(sides, assign(phrases, [frame(*[[0.6, 0.3]] * 3)], 0.05))) == ["L"] * 3
