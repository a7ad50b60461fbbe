import numpy as np
import pytest
import torch

from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.graphs.knn import knn_neighbours
from vidgraph.importance.corruption import corrupted, corruptions_of
from vidgraph.importance.sample import Sample
from vidgraph.models.data import InMemory

CPU, KEPT = torch.device("cpu"), 4


def regions_and_graphs():
    """Two clips of 4 frames with 5 regions, of which about a third are too weak to be nodes."""
    random = np.random.default_rng(0)
    regions = {
        clip: {"features": random.normal(size=(4, 5, 8)).astype(np.float16)}
        | {"scores": random.random((4, 5)).astype(np.float32)}
        for clip in "ab"
    }
    return {"regions": InMemory(regions), "knn": InMemory({c: graph_of(regions[c]) for c in "ab"})}


def graph_of(regions):
    return {"neighbours": knn_neighbours(regions, KEPT, 0.3, CPU)}


def test_a_model_is_corrupted_only_in_what_it_reads():
    assert corruptions_of(["tokens"]) == {"tokens": ["tokens"], "time reversed": ["tokens"]}
    assert corruptions_of(["motion", "regions", "relation"]) == {
        "motion": ["motion"],
        "regions": ["regions", "relation"],
        "time reversed": ["motion", "regions", "relation"],
        "edges shuffled": ["relation"],
    }


@pytest.mark.parametrize(("length", "expected"), [(2, [1, 3]), (4, [0, 1, 2, 3]), (1, [2])])
def test_another_clips_features_are_resampled_to_the_clips_length(length, expected):
    clips = {"a": {"features": np.full((length, 1), 9)}, "b": {"features": np.arange(4)[:, None]}}
    stores = {"appearance": InMemory(clips), "motion": InMemory(clips)}
    changed = corrupted(stores, "motion", {"a": "b"})
    assert changed["motion"].read("a", "features")[:, 0].tolist() == expected
    assert changed["appearance"].read("a", "features")[:, 0].tolist() == [9] * length


def test_another_clips_tokens_bring_their_prompt():
    clips = {
        c: {"features": np.ones((n, 2)), "prompt": np.arange(n)} for c, n in [("a", 2), ("b", 3)]
    }
    changed = corrupted({"tokens": InMemory(clips)}, "tokens", {"a": "b"})["tokens"]
    assert (changed.shape("a", "features"), changed.shape("a", "prompt")) == ((3, 2), (3,))


@pytest.mark.parametrize(
    "layout",
    [
        {"prompt": np.array([1, 5, 5, *[9] * 4, 5, 6, *[9] * 4, 5, 7, *[9] * 4, 2])},  # SmolVLM2.
        {"prompt": np.array([1, *[9] * 12, 2]), "grid": np.array([3, 4, 4])},  # Qwen2.5-VL.
    ],
)
def test_reversed_tokens_keep_their_order_within_a_frame_and_their_timestamps(layout):
    stores = {"tokens": InMemory({"a": {"features": np.arange(12)[:, None], **layout}})}
    changed = corrupted(stores, "time reversed", {"a": "a"})["tokens"]["a"]
    assert changed["features"][:, 0].tolist() == [8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3]
    np.testing.assert_array_equal(changed["prompt"], layout["prompt"])


@pytest.mark.parametrize("corruption", ["regions", "time reversed"])
def test_the_graph_is_the_one_that_the_corrupted_regions_would_get(corruption):
    stores = regions_and_graphs()
    changed = corrupted(stores, corruption, {"a": "b"})
    a, b = (stores["regions"].read(clip, "features") for clip in "ab")
    regions = changed["regions"]["a"]
    np.testing.assert_array_equal(regions["features"], b if corruption == "regions" else a[::-1])
    np.testing.assert_array_equal(
        changed["knn"]["a"]["neighbours"], graph_of(regions)["neighbours"]
    )


def test_shuffled_edges_keep_each_degree_and_join_only_nodes():
    stores = regions_and_graphs()
    before, nodes = stores["knn"].read("a", "neighbours"), stores["regions"]["a"]["scores"] > 0.3
    after, again = (corrupted(stores, "edges shuffled", {"a": "b"})["knn"]["a"] for _ in range(2))
    np.testing.assert_array_equal(after["neighbours"], again["neighbours"])
    assert ((after := after["neighbours"]) >= 0).sum(2).tolist() == (before >= 0).sum(2).tolist()
    assert (np.sort(after) != np.sort(before)).any(axis=2)[nodes].mean() > 0.5
    for frame, region, rank in np.argwhere(after >= 0):
        step, other = divmod(after[frame, region, rank], 5)
        assert 0 <= frame + step - 1 < 4 and nodes[frame + step - 1, other]
        assert (step, other) != (1, region)


def test_the_sample_is_bounded_and_each_clip_gets_another_videos_input():
    """One video has most of the clips, and two are copies of one file."""
    captions = tuple(Caption(f"sentence {n}") for n in range(20))
    videos = ["long"] * 60 + [f"v{n}" for n in range(29)]
    clips = [Clip(str(n), video, "val", captions) for n, video in enumerate(videos)]
    copies = {"v0": "same", "v1": "same"}
    corpus = Corpus((*clips, Clip("held", "held", "test", captions)), "", copies=copies)
    video_of = {clip.id: copies.get(clip.video, clip.video) for clip in clips}

    sample = Sample(corpus, 40)

    assert sample.donors == Sample(corpus, 40).donors and len(sample.donors) == 40
    assert all(video_of[clip] != video_of[donor] for clip, donor in sample.donors.items())
    assert {len(set(clip.captions)) for clip in sample.clips} == {8}
    assert sorted(clip for block in sample.blocks for clip in block) == sorted(sample.donors)
    assert sum(len({video_of[c] for c in block}) for block in sample.blocks) == sample.videos == 29
