import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from vidgraph.metrics.controls import cider_as_constant, shuffled_order

SENTENCES = st.lists(st.sampled_from("abcde"), min_size=1, max_size=12).map(" ".join)


@given(st.lists(st.lists(SENTENCES, min_size=1, max_size=3), min_size=1, max_size=4))
def test_each_sentence_gets_the_cider_that_pycocoevalcap_gives_it_on_every_clip(references):
    truth = dict(enumerate(references))
    expected = [
        100 * Cider().compute_score(truth, {clip: [sentence] for clip in truth})[0]
        for texts in references
        for sentence in texts
    ]
    assert cider_as_constant(references) == pytest.approx(expected)


@given(st.lists(st.sampled_from("abcd")).filter(lambda v: len(set(v)) > 1), st.integers(0, 9))
def test_shuffling_gives_no_clip_a_caption_of_its_own_video(videos, seed):
    sources = shuffled_order(videos, seed)
    assert all(videos[source] != video for source, video in zip(sources, videos, strict=True))
    if 2 * max(map(videos.count, videos)) <= len(videos):
        assert sorted(sources) == list(range(len(videos)))
