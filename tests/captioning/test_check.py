import json
from pathlib import Path

import pytest
from PIL import Image

from tests.captioning.mock_server import MockServer
from tests.captioning.scripted import film, picture, say_colours
from tests.tiny_models import save_siglip
from vidgraph.cache.pool import Pool
from vidgraph.cache.store import Store
from vidgraph.captioning import check
from vidgraph.captioning.api import CaptionFolder, VideoCaptioner
from vidgraph.captioning.judge import Judge
from vidgraph.cli.main import main
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.match import Embeddings
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.models.vlm.sentences import limits_for
from vidgraph.predictions import save_predictions
from vidgraph.settings.config import Machine
from vidgraph.video.shards import decode_shard
from vidgraph.workflow.job import Job, file_keys
from vidgraph.workflow.stages import match

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture
def siglip(monkeypatch):
    monkeypatch.setattr(check, "JUDGE", "siglip")
    return save_siglip("siglip")


def test_a_match_is_the_networks_own_cosine_and_a_low_one_is_doubtful(
    siglip, tiny_models, monkeypatch, capfd
):
    (network, processor), captions = siglip, ["A Red Ball.", "two cats"]
    picture("in/a.png", "red")
    texts = {"text": [*map(str.lower, captions)], "padding": "max_length", "max_length": 24}
    inputs = processor(images=Image.open("in/a.png"), **texts, return_tensors="pt")
    output = network(input_ids=inputs["input_ids"], pixel_values=inputs["pixel_values"])
    cosines = (output.text_embeds @ output.image_embeds[0]).tolist()
    monkeypatch.setattr(check, "MIN_MATCH", sum(cosines) / 2)
    Path("t.csv").write_text("video,caption\n" + "".join(f"a.png,{one}\n" for one in captions))
    assert main(f"ground t.csv --videos in --detector {tiny_models.detector} --check".split()) == 0
    entries = json.loads(capfd.readouterr().out)
    assert [one["match"] for one in entries] == pytest.approx(cosines, abs=0.005)
    assert [one["flags"] for one in entries] == [
        ["doubtful"] * (c == min(cosines)) for c in cosines
    ]


def test_a_later_check_reuses_the_captions_and_is_kept(siglip, monkeypatch, capfd):
    said = say_colours(monkeypatch)
    monkeypatch.setattr(check, "MIN_MATCH", 1)
    video = film("in/a.mp4", ("red", 1), ("blue", 1))
    command = ["caption", "in", "--scenes", "--out", "out"]
    assert main(command) == 0 and main([*command, "--check"]) == 0
    assert "2 of 2 captions are doubtful" in capfd.readouterr().err
    monkeypatch.delattr(Judge, "embed_frames")
    assert main([*command, "--check", "--format", "json"]) == 0 and main(command) == 0
    entries = CaptionFolder("out")[video].segments
    assert len(said) == 2 and [one.flags for one in entries] == [("doubtful",)] * 2
    assert [one["match"] for one in json.loads(Path("out/a.json").read_text())] == [
        one.match for one in entries
    ]


def test_a_runs_match_is_that_of_check_and_nothing_is_embedded_twice(siglip, monkeypatch):
    say_colours(monkeypatch)
    video, root = film("in/a.mp4", ("red", 1), ("blue", 1)), Path("results/own")
    checked = VideoCaptioner(check=True).caption(video, [(0, 1), (1, 2)])
    clips = [Clip(str(n), "a", "test", (), n, n + 1) for n in range(2)]
    Corpus(tuple(clips), "", files={"a": video}).save(corpus := root / "usable.json")
    save_predictions(said := root / "test.json", dict(zip("01", checked, strict=True)))
    decode_shard({"a": video}, root / "index.h5", 60, file_keys=file_keys(root))
    job, stores = Job("", {}, "", Machine("cpu"), False, {}), [root / "f.h5", root / "c.h5"]
    for _ in range(2):
        match.embed_frames(job, root, Pool(root / "f"), corpus, [root / "index.h5"], stores[0])
        match.embed_captions(job, Pool(root / "c"), corpus, {"v": {0: {"test": said}}}, stores[1])
        monkeypatch.setattr(check.Checker, "load", None)
    score = Embeddings(*(Store([path]) for path in stores)).match
    assert score(clips, [one.caption for one in checked]).percent == pytest.approx(
        50 * (checked[0].match + checked[1].match), abs=0.01
    )
    assert score(clips, ["", " "]).percent == 0


def test_the_context_comes_before_the_prompt_and_is_part_of_the_key():
    picture("in/a.png", "red")
    with MockServer() as server:
        for context in ("A game of boules", "A game of boules", "Snooker!"):
            words = f"caption in --server {server.url} --out out --context".split()
            assert main([*words, context]) == 0
    asked = [one.texts[-1] for one in server.asked]
    assert asked == [f"A game of boules. {DEFAULT_PROMPT}", f"Snooker! {DEFAULT_PROMPT}"]


def test_a_local_model_gets_the_context_and_still_writes_one_sentence(tiny_models):
    route = VideoCaptioner(tiny_models.captioner, context="Boules.", lazy=True).backend.route
    assert route.card.recipe.model.prompt == f"Boules. {DEFAULT_PROMPT}"
    assert limits_for(route.card.recipe.model.prompt) == limits_for(DEFAULT_PROMPT)
    with pytest.raises(VidgraphError, match="context is empty"):
        VideoCaptioner(context=" ", lazy=True)
