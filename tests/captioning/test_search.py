import errno
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests.captioning.scripted import CHANNELS, film, picture, say_colours
from tests.captioning.test_check import siglip  # noqa: F401
from vidgraph.captioning.api import VideoSearch
from vidgraph.captioning.judge import Judge
from vidgraph.captioning.search import hubness, index
from vidgraph.captioning.search.index import Embedded, Index, PartWriter
from vidgraph.captioning.search.ranking import Ranker
from vidgraph.captioning.search.words import WordMatcher
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.predictions import Prediction
from vidgraph.video.index import Span

pytestmark = pytest.mark.usefixtures("workplace")


class ColourJudge:
    """Embeds frames by their main colour, and a query by the colours that it names."""

    device = torch.device("cpu")

    def __init__(self):
        self.seen, self.before = [], lambda: None

    def embed_frames(self, frames):
        self.before()
        channel = np.mean(frames, axis=(0, 1, 2)).argmax()
        self.seen.append(CHANNELS[channel])
        return torch.eye(3)[channel]

    def embed_caption(self, caption):
        return torch.tensor([0.2 * (colour in caption) for colour in CHANNELS])


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(hubness, "QUERIES", ["anything"])
    monkeypatch.setattr(VideoSearch, "_judge", judge := ColourJudge())
    return judge


def found(query, folder="in", top=10):
    return [(str(h.video), h.start, h.end) for h in VideoSearch(folder).find(query, top)]


def test_a_score_is_the_networks_own_cosine_less_the_pictures_bias(siglip, monkeypatch, capfd):  # noqa: F811
    (network, processor), queries = siglip, ["A Red Ball", "two cats"]
    files = [f"in/{colour}.png" for colour in CHANNELS]
    for file, colour in zip(files, CHANNELS, strict=True):
        picture(file, colour)
    monkeypatch.setattr(hubness, "QUERIES", references := ["a dog", "a man runs", "it rains"])
    monkeypatch.setattr(hubness, "NEAREST", 2)
    texts = {
        "text": [*map(str.lower, queries + references)],
        "padding": "max_length",
        "max_length": 24,
    }
    inputs = processor(images=[*map(Image.open, files)], **texts, return_tensors="pt")
    output = network(input_ids=inputs["input_ids"], pixel_values=inputs["pixel_values"])
    cosines = (output.text_embeds @ output.image_embeds.T).detach().numpy()
    nearest = (cosines[2:].sum(axis=0) - cosines[2:].min(axis=0)) / 2
    scores = cosines[:2] - nearest
    assert main(["search", *queries, "--videos", "in", "--top", "2", "--format", "json"]) == 0
    hits = json.loads(capfd.readouterr().out)
    best = [(q, n) for q in range(2) for n in np.argsort(-scores[q])[:2]]
    assert [(hit["query"], hit["video"]) for hit in hits] == [
        (queries[q], files[n]) for q, n in best
    ]
    assert [hit["score"] for hit in hits] == pytest.approx([scores[at] for at in best], abs=0.003)
    assert set(hits[0]) == {"query", "video", "start", "end", "score"}
    picture("in/new.png", "white")
    monkeypatch.setattr(Judge, "embed_caption", None)  # The references are embedded only once.
    assert VideoSearch("in").update() == {}


def test_a_long_video_gives_each_occurrence_once_with_its_times(judge):
    film("in/a.mp4", ("blue", 3), ("red", 20), ("green", 6), ("red", 3), ("blue", 3))
    hits = VideoSearch("in").find("red")
    assert judge.seen.count("red") > 3 and [hit.score for hit in hits] == [0.2, 0.2]
    assert 3 <= hits[0].start < hits[0].end <= min(23, hits[0].start + 8)
    assert (hits[1].start, hits[1].end) == (29, 32)


def test_the_index_follows_the_folder_and_embeds_each_content_once(judge):
    film("in/a.mp4", ("red", 1))
    film("in/b.mp4", ("blue", 1))
    search = VideoSearch("in")
    assert [hit.video.name for hit in search.find("blue")] == ["b.mp4", "a.mp4"]
    Path("in/day 2").mkdir()
    Path("in/b.mp4").rename("in/day 2/moved.mp4")
    shutil.copy("in/a.mp4", "in/copy.mp4")
    film("in/a.mp4", ("green", 1))
    assert search.update() == {}
    best = [search.find(colour, 1)[0].video.name for colour in CHANNELS]
    assert best == ["copy.mp4", "a.mp4", "moved.mp4"]
    Path("in/copy.mp4").unlink()
    Path("in").rename("elsewhere")
    assert found("blue", "elsewhere") == [
        ("elsewhere/day 2/moved.mp4", 0, 1),
        ("elsewhere/a.mp4", 0, 1),
    ]
    assert judge.seen == ["red", "blue", "green"]
    # Nothing was written there, so it may as well be read-only.
    assert {path.name for path in Path("elsewhere").rglob("*")} == {"a.mp4", "day 2", "moved.mp4"}


def test_an_interrupted_video_goes_on_from_its_last_moment(judge):
    def interrupt():
        if len(judge.seen) == 2:
            raise KeyboardInterrupt

    film("in/a.mp4", ("red", 3), ("green", 3), ("blue", 3))
    judge.before = interrupt
    assert main(["search", "blue", "--videos", "in"]) == 130
    judge.before = lambda: None
    assert [found(colour, top=1)[0][1] for colour in CHANNELS] == [0, 3, 6]
    assert judge.seen == [*CHANNELS]


def test_a_part_that_is_cut_off_at_any_byte_gives_only_whole_videos(tmp_path):
    writer, vectors = PartWriter(tmp_path), np.arange(6.0).reshape(3, 2)
    for row, vector in zip([("a", 0, 1), ("b", 0, 2), ("b", 1, 2)], vectors, strict=True):
        writer.add(*row, Span(row[1], row[1] + 1), vector)
    for pattern, size in (("*.moments", index.MOMENT.itemsize), ("*.vectors", 8)):
        whole = (file := next(tmp_path.glob(pattern))).read_bytes()
        for lost in range(3 * size + 1):
            file.write_bytes(whole[: len(whole) - lost])
            stored = Index(tmp_path)
            assert ("a" in stored, "b" in stored) == (lost <= 2 * size, not lost)
            assert [*stored.begun("b")] == ([Span(0, 1)] if 0 < lost <= size else [])
        file.write_bytes(whole)
    read = Index(tmp_path).read(["b", "a", "b"])
    assert read.cosines(np.array([1, 10])).tolist() == [32, 54, 10, 32, 54]
    assert read.spans[:, 0].tolist() == [0, 1, 0, 0, 1]


def test_version_1_of_the_index_opens_and_a_later_one_is_refused(tmp_path):
    header = b'{"format": "vidgraph-search-index", "version": %d, "dim": 1}\n'
    row = b"0123456789abcdef" + bytes.fromhex(
        "00000000 01000000 000000000000f03f 0000000000000040 0000003f"
    )
    (tmp_path / "a.vectors").write_bytes(bytes.fromhex("0000803f"))
    (tmp_path / "a.moments").write_bytes(header % 1 + row)
    (tmp_path / "damaged.moments").write_bytes(b"\xff\x00 noise")
    read = Index(tmp_path).read(["0123456789abcdef"])
    assert (read.spans.tolist(), read.cosines(np.ones(1)), read.biases) == ([[1, 2]], 1, 0.5)
    (tmp_path / "a.moments").write_bytes(header % 2 + row)
    with pytest.raises(VidgraphError, match="Upgrade vidgraph"):
        Index(tmp_path)


def test_a_second_search_waits_for_the_first_and_repeats_none_of_its_work(judge, monkeypatch):
    film("in/a.mp4", ("red", 1))
    results, waiting = [], threading.Event()
    second = threading.Thread(target=lambda: results.append(found("red")))
    monkeypatch.setattr(
        "vidgraph.captioning.search.searcher.log.info",
        lambda message, *_: "Waiting" in message and waiting.set(),
    )
    judge.before = lambda: (second.start(), waiting.wait(60))
    results.append(found("red"))
    second.join()
    assert waiting.is_set() and judge.seen == ["red"] and results == [[("in/a.mp4", 0, 1)]] * 2


def test_a_full_disk_is_named_and_finished_videos_are_kept(judge, monkeypatch, capfd):
    def refuse(path, mode="r", *rest, **options):
        if mode == "ab" and len(judge.seen) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return really_open(path, mode, *rest, **options)

    picture("in/a.png", "red")
    picture("in/b.png", "blue")
    really_open = Path.open
    monkeypatch.setattr(Path, "open", refuse)
    assert main(["search", "red", "--videos", "in"]) == 1
    assert ".vectors: the disk or your quota is full" in capfd.readouterr().err
    assert found("blue")[0][0] == "in/b.png" and judge.seen == ["red", "blue", "blue"]


def test_a_bad_or_changing_video_costs_only_itself(judge, capfd):
    film("in/a.mp4", ("red", 3), ("green", 3), ("blue", 3), ("red", 3), ("green", 3), ("red", 3))
    film("in/b.mp4", ("blue", 1))
    for name in ("bad.mp4", "bad too.mp4"):
        Path("in", name).write_text("no video")
    judge.before = lambda: len(judge.seen) or os.truncate("in/a.mp4", 100_000)
    assert main(["search", "<b>blue\n", "--videos", "in"]) == 1
    out, errors = capfd.readouterr()
    assert out == "<b>blue\n  score   start   end     video\n  +0.200  0:00.0  0:01.0  in/b.mp4\n"
    assert "a.mp4 changed while it was read" in errors
    assert "bad.mp4: " in errors and "bad too.mp4 is a copy of" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["red", "--videos", "absent"], "absent: there is no such folder"),
        (["red", "--videos", "in/notes.txt"], "it is a file"),
        (["red", "--videos", "in"], "in: it has no videos"),
        (["red", " \t", "--videos", "in"], "A query is empty"),
        (["red", "--videos", "in", "--top", "0"], "Ask for 1 or more"),
    ],
)
def test_bad_input_is_refused_before_the_network_is_loaded(words, message, monkeypatch, capfd):
    monkeypatch.delattr(VideoSearch, "_judge")
    Path("in/notes.txt").touch()
    assert main(["search", *words]) == 1
    out, errors = capfd.readouterr()
    assert message in errors and not out


def test_a_caption_folder_is_searched_with_its_corrections(judge, monkeypatch, capfd):
    say_colours(monkeypatch)
    film("in/a.mp4", ("red", 3), ("green", 6), ("red", 3), ("blue", 3))
    film("in/b.mp4", ("red", 1))
    assert main(["caption", "in", "--scenes", "--out", "out"]) == 0
    assert found("red", "out") == [("in/a.mp4", 0, 3), ("in/a.mp4", 9, 12), ("in/b.mp4", 0, 1)]
    rows = "a.mp4,0,3,\nb.mp4,0,1,<i>Edith</i> is slicing onions.\n"
    Path("out/captions.csv").write_text("video,start,end,caption\n" + rows)
    [hit] = VideoSearch("out").find("edith slices an onion", top=1)
    assert (str(hit.video), hit.caption) == ("in/b.mp4", "<i>Edith</i> is slicing onions.")
    assert found("red", "out") == [("in/a.mp4", 9, 12), ("in/b.mp4", 0, 1)]
    capfd.readouterr()
    assert main(["search", "</script>edith", "--videos", "out", "--format", "html"]) == 0
    page = capfd.readouterr().out
    assert page.index("b.mp4") < page.index("a.mp4") and "</script>edith" not in page
    Path("in/b.mp4").rename("b.mp4")
    assert main(["search", "red", "--videos", "out", "--format", "json"]) == 1
    out, errors = capfd.readouterr()
    assert "b.mp4 is gone" in errors and [hit["video"] for hit in json.loads(out)] == ["in/a.mp4"]
    assert len(found("red")) == 2 and len(judge.seen) == 5


def ranked(cosines, seconds=6.0, segments=(), query=""):
    """Return the times of the hits in one video whose moments have these cosines."""
    starts = np.arange(len(cosines)) * seconds
    spans, vectors = np.column_stack([starts, starts + seconds]), np.array(cosines)[:, None]
    ranker = Ranker(
        Embedded(np.array([len(spans)]), spans, np.zeros(len(spans)), vectors.dot), [segments]
    )
    return [(hit.start, hit.end) for hit in ranker.ranked(query, np.ones(1))]


def test_a_hit_is_a_peak_and_not_a_ripple_or_a_near_neighbour():
    assert ranked([0.10, 0.15, 0.14, 0.149, 0.05, 0.08, 0.12, 0.11]) == [(6, 12), (36, 42)]
    assert ranked([0.2, 0, 0.15, 0, 0.1], seconds=3) == [(0, 3), (12, 15)]


def test_a_hit_lies_inside_its_segment_and_uncaptioned_parts_are_still_found():
    segments = [Prediction("A dog.", start=0, end=2), Prediction("A cat.", start=2, end=6.1)]
    assert ranked([0.1, 0, 0.1], segments=segments, query="cats") == [(2, 6), (12, 18)]
    assert ranked([0.1], segments=[Prediction("", start=0, end=6)]) == []


def test_a_rare_word_counts_for_more_than_a_common_one():
    captions = ["A man rides.", "A man sings.", "A man eats onions.", "An onion.", "", "Rain."]
    rides, _, both, onion, empty, rain = WordMatcher(captions).shares("Men, onion")
    assert both == pytest.approx(1) and onion > rides > rain == empty == 0
