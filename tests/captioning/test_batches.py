"""The pretrained model writes for several clips at once."""

import pytest
from tqdm import tqdm

from tests.captioning.scripted import CHANNELS, Colours, film, say_colours
from tests.tiny_models import save_tiny
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.backends.smolvlm import SmolVLMBackend
from vidgraph.captioning.clips import Task
from vidgraph.errors import VidgraphError
from vidgraph.models.vlm import sentences


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    save_tiny("smolvlm", folder := tmp_path_factory.mktemp("batches") / "smol")
    return folder


@pytest.fixture(scope="module")
def videos(model):
    """Their lengths differ, and so do their prompts."""
    return [
        film(model.with_name(f"{colour}.mp4"), (colour, seconds))
        for colour, seconds in zip(CHANNELS, (1, 12, 3), strict=True)
    ]


def batch_sizes(patch, fitting=8, backend=Colours):
    sizes, describe = [], backend.describe

    def noting(self, clips, *others):
        if len(clips) > fitting:
            raise MemoryError
        sizes.append(len(clips))
        return describe(self, clips, *others)

    patch.setattr(backend, "describe", noting)
    return sizes


def test_a_batch_gives_each_clip_the_caption_that_it_gets_alone(model, videos, monkeypatch):
    monkeypatch.setattr(sentences, "SENTENCE_TOKENS", 8)
    captioner = VideoCaptioner(model, "cpu", mixed_precision=False)
    sizes = batch_sizes(monkeypatch, backend=SmolVLMBackend)
    alone = [captioner.caption(video) for video in videos]
    assert len({segment.caption for [segment] in alone}) > 1
    together = captioner.caption_each([(video, None) for video in videos])
    assert [done.segments for done in together] == alone
    assert sizes == [1, 1, 1, 3]


def test_batches_grow_and_results_keep_their_order_around_a_bad_video(model, videos, monkeypatch):
    say_colours(monkeypatch)
    sizes, (red, green, blue) = batch_sizes(monkeypatch), videos
    halves = [(n / 2, n / 2 + 0.5) for n in range(24)]
    asked = [(red, None), (blue, None), (model / "gone.mp4", None), (green, halves), (red, None)]
    results = list(VideoCaptioner(model).caption_each(asked))
    assert sizes == [1, 2, 4, 8, 8, 4]
    assert [done.path for done in results] == [video for video, _ in asked]
    assert [bool(done.problems) for done in results] == [False, False, True, False, False]
    colours = [[segment.caption.split()[1] for segment in done.segments] for done in results]
    assert colours == [["red"], ["blue"], [], ["green"] * 24, ["red"]]


def test_an_iterators_video_is_answered_without_the_next(model, videos, monkeypatch):
    said = say_colours(monkeypatch)
    results = VideoCaptioner(model).caption_each(tqdm(((v, None) for v in videos), total=3))
    assert [len(said) for _ in results] == [1, 2, 3]


def test_a_batch_too_large_for_the_memory_is_halved_for_good(model, videos, monkeypatch):
    say_colours(monkeypatch)
    sizes = batch_sizes(monkeypatch, fitting=3)
    assert len(VideoCaptioner(model).caption(videos[1], [(n, n + 1) for n in range(11)])) == 11
    assert sizes == [1, 2, 2, 2, 2, 2]


def test_the_clips_before_a_fault_get_their_captions(model, videos, monkeypatch):
    say_colours(monkeypatch)
    seen, finished = [], []

    def features(_, arrays):
        seen.append(arrays)
        if len(seen) == 6:
            raise VidgraphError("overflow")
        return {"frames": arrays}

    monkeypatch.setattr(Colours, "extract", features)
    with pytest.raises(VidgraphError, match="overflow"):
        finished.extend(VideoCaptioner(model).caption_each([(v, None) for v in 3 * videos]))
    assert [done.path for done in finished] == (3 * videos)[:5]


def test_a_caption_does_not_wait_for_all_the_videos_that_need_none(model, videos, monkeypatch):
    say_colours(monkeypatch)
    opened = []

    def tasks():
        for video in [*videos[:2], *[model / "gone.mp4"] * 100]:
            opened.append(video)
            yield Task(video)

    results = VideoCaptioner(model).run(tasks())
    assert [next(results).path for _ in range(2)] == videos[:2]
    assert len(opened) < 40
    results.close()
