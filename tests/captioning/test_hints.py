"""A film of three red shots and a blue one, which a model names now rightly and now wrongly."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.captioning.mock_server import MockServer, completion, error
from tests.captioning.scripted import Colours, film, say_colours
from tests.tiny_models import save_tiny
from vidgraph.captioning import check
from vidgraph.captioning.api import VideoCaptioner
from vidgraph.captioning.clips import Task
from vidgraph.cli.main import main
from vidgraph.corpus.types import Clip
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.predictions import Prediction
from vidgraph.video.index import Span
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video

pytestmark = pytest.mark.usefixtures("workplace")
DRAFTS = ["A plum.", "A tomato.", "A brick.", "The sea."]
# What each sentence scores on a red frame and on a blue one.
MATCHES = {"plum": (0.1, 0), "tomato": (0.2, 0.3), "brick": (0.195, 0), "sea": (0.3, 0.2)}
HINTED = ["Also a tomato.", *DRAFTS[1:]]


@pytest.fixture
def model(monkeypatch):
    """Return a record of the model's calls, whose `answer` to a hint a test may change."""
    model = SimpleNamespace(calls=[], answer="Also a tomato.", before=lambda: None)

    def said(call, answer):
        model.before()
        model.calls.append(call)
        return answer

    def describe(self, clips, data, explain=False):
        return [Prediction(said(clip.start, DRAFTS[int(clip.start)])) for clip in clips]

    judge = SimpleNamespace(
        embed_frames=lambda frames: np.eye(2)[frames[0][0, 0, ::2].argmax()],
        embed_caption=lambda caption: np.array(MATCHES[caption.split()[-1][:-1]]),
    )
    say_colours(monkeypatch)
    for name, value in {"takes_hints": True, "batch_size": 1, "describe": describe}.items():
        monkeypatch.setattr(Colours, name, value)
    monkeypatch.setattr(Colours, "hinted", lambda _, clip, __, hint: said(hint, model.answer))
    monkeypatch.setattr(check.Checker, "load", lambda self: judge)
    model.fetch = check.Checker.fetch
    monkeypatch.setattr(check.Checker, "fetch", lambda self: None)
    film("a.mp4", ("red", 3), ("blue", 1))
    return model


def captions(*words):
    assert main(["caption", "a.mp4", "--window=1", "--out=out", "--format=json", *words]) == 0
    return [one["caption"] for one in json.loads(Path("out/a.json").read_text())]


def test_a_hint_goes_only_to_a_similar_segment_that_it_fits_clearly_better(model):
    assert captions() == HINTED
    assert model.calls == [0, 1, 2, 3, 'Another shot of this video shows: "A tomato."']
    assert captions("--no-hints") == DRAFTS and captions() == HINTED and len(model.calls) == 5


def test_the_draft_stays_if_the_new_caption_is_no_better_or_there_is_a_context(model):
    model.answer = "Still a plum."
    assert captions() == DRAFTS and len(model.calls) == 5
    shutil.rmtree("out")
    assert captions("--context=Food") == DRAFTS and model.calls[5:] == [0, 1, 2, 3]


@pytest.mark.parametrize("calls", [1, 4])
def test_an_interrupted_job_ends_as_an_unbroken_one_and_repeats_nothing(model, calls):
    def interrupt():
        if len(model.calls) == calls:
            model.before = lambda: None
            raise KeyboardInterrupt

    model.before = interrupt
    assert main(["caption", "a.mp4", "--window=1", "--out=out"]) == 130
    assert captions() == HINTED and len(model.calls) == 5


def test_a_caption_from_before_the_scan_stays(model):
    captioner = VideoCaptioner(window=1)
    old = Prediction("A plum.", start=0.0, end=1.0)
    [done] = captioner.run([Task(Path("a.mp4"), cache={captioner.clip_key(0, 1): [old]})])
    assert [one.caption for one in done.segments] == DRAFTS and model.calls == [1, 2, 3]


def test_without_the_judge_the_drafts_stay_and_the_log_says_so(model, monkeypatch, capfd):
    monkeypatch.setattr(check.Checker, "fetch", model.fetch)
    assert captions() == DRAFTS and "as with --no-hints" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("votes", "first"),
    [
        (["B", "A. A ripe tomato rolls."], "Hinted."),
        (["B", "B"], "A plum."),
        (["B.", "A plum."], "A plum."),
        ([None], "A plum."),
    ],
)
def test_a_served_model_takes_the_consensus_only_if_it_votes_for_it_twice(votes, first):
    others = ["A ripe tomato rolls.", "A tomato rolls.", "The sea."]
    answers = iter(["A plum.", *others, *votes, "Hinted."])

    def answer(request):
        text = "" if request.is_probe else next(answers)
        return error(400, "Blocked") if text is None else completion(request, text)

    film("a.mp4", ("red", 3), ("blue", 1))
    with MockServer(answer) as server:
        assert captions("--server", server.url, "--concurrency=1") == [first, *others]
    assert len(server.asked) == 4 + len(votes) + (first == "Hinted.")
    assert "A. A plum.\nB. A ripe tomato rolls." in server.asked[4].texts[-1]
    assert server.asked[4].parts[:-1] == server.asked[0].parts[:-1]


@pytest.mark.parametrize("kind", ["smolvlm", "qwen2_5_vl", "llava"])
def test_a_local_model_reads_a_hint_as_it_reads_a_context(kind, tmp_path):
    folder, video = save_tiny(kind, tmp_path / kind), film(Path("a.mp4"), ("red", 1))
    hint = "two cats sleep on a red ball."
    [expected] = VideoCaptioner(folder, context=hint, prompt=DEFAULT_PROMPT).caption(video)
    plain = VideoCaptioner(folder)
    how = plain.backend.sampling()
    [(_, frames)] = sample_video(video, index_video(video), [Span(0, 1)], *how)
    hinted = plain.backend.hinted(Clip("0", "a.mp4", "test", ()), frames, hint)
    assert hinted == expected.caption != plain.caption(video)[0].caption
