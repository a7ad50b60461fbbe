"""The shards of a folder job end as one job does."""

import shutil
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

from tests.captioning.scripted import Colours, film, say_colours
from tests.captioning.test_any_sequence import start  # noqa: F401 (a fixture)
from tests.captioning.test_folder_jobs import files
from vidgraph.captioning.api import CaptionFolder, CaptionJob, VideoCaptioner
from vidgraph.captioning.folder import page, results
from vidgraph.captioning.shards import shard_number
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.predictions import Prediction
from vidgraph.settings.data import SamplingSettings
from vidgraph.system import gpus
from vidgraph.video import probe, sampling
from vidgraph.video.index import Span
from vidgraph.video.worker import DecoderProcess

# Several want the same name, or the one that another would be given.
NAMES = ["a.mp4", "a.mov", "A.m4v", "a-2.mp4", "a-2.mov", "captions.mp4", "captions-video.mp4"]
NAMES += ["b.mp4", "c.mp4", "sub/a.mp4", "sub/d.mp4", "sub/e.mp4"]


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    return [film(folder / f"{colour}.mp4", (colour, 1)) for colour in ("red", "lime", "blue")]


@pytest.fixture(autouse=True)
def said(workplace, films, monkeypatch):
    Path("in/sub").mkdir()
    for number, name in enumerate(NAMES):  # A `free` box makes each one's bytes its own.
        Path("in", name).write_bytes(
            films[number % 3].read_bytes() + b"\0\0\0\x0afree%02d" % number
        )
    for method in ("call", "stream"):  # Decoding in this process saves a second a job.
        monkeypatch.setattr(DecoderProcess, method, lambda _, job, *arguments: job(*arguments))
    return say_colours(monkeypatch)


def run(out, form="csv", videos="in", **options):
    return CaptionJob(VideoCaptioner(lazy=True), videos, out, format=form, **options).run()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_shards_in_any_order_share_the_work_and_give_one_jobs_files(said, order):
    Path("in/bad.mp4").write_text("<html>")
    problems, work = [], []
    for number in order:
        problems += run("out", shard=f"{number}/3")
        work.append(len(said) - sum(work))
    assert sum(work) == len(NAMES) and min(work) > 0
    assert problems == [*run("whole")] == [Path("in/bad.mp4")]
    assert files("out") == files("whole") and len(files("out")) == len(NAMES)


@pytest.mark.slow
@pytest.mark.parametrize(("form", "kill_at"), [("srt", 70), ("html", 100)])
def test_three_shards_at_once_with_one_killed_end_as_one_job(start, form, kill_at):  # noqa: F811
    def shard(number, kill_at=None):
        words = ["in", "--format", form, "--out", "out", "--shard", f"{number}/3"]
        return start(Path.cwd(), words, kill_at)

    shutil.copy("in/b.mp4", "in/sub/copy.mp4")
    first, killed, third = shard(0), shard(1, kill_at), shard(2)
    killed.join(60)
    processes = [first, killed, third, shard(1)]
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0, -9, 0, 0]
    run("whole", form)
    assert files("out") == files("whole") and len([*CaptionFolder("out")]) == len(NAMES) + 1


def test_a_videos_shard_depends_on_nothing_but_its_path_in_the_folder():
    def shards(root):
        return [shard_number(root / f"{n}/video.mp4", root.absolute(), 4) for n in range(2000)]

    assert shards(Path("in")) == shards(Path("/mounted/elsewhere"))
    assert all(430 < size < 570 for size in Counter(shards(Path("in"))).values())


def test_a_shard_without_videos_succeeds(said):
    assert [run("out", "html", "in/b.mp4", shard=f"{n}/3") for n in range(3)] == [{}, {}, {}]
    assert len(said) == 1 and [*files("out")] == ["review.html"]


@pytest.mark.parametrize("shard", ["3/3", "0/0", "-1/3", "1", "1/3/5", "a/b", "0.5/2", ""])
def test_a_shard_that_there_is_not_is_refused(shard):
    with pytest.raises(VidgraphError, match="0/3, 1/3 and 2/3"):
        run("out", shard=shard)
    assert not Path("out").exists()


def test_a_shard_needs_a_caption_folder():
    with pytest.raises(VidgraphError, match="Add --out DIR"):
        run(None, shard="0/2")


@pytest.mark.parametrize(
    ("libraries", "device", "sees"),
    [(["torch"], "auto", "1"), (["torch"], "cpu", "0,1"), ([], "auto", "0,1")],
)
def test_a_shard_takes_a_free_gpu_if_its_model_needs_one(libraries, device, sees, monkeypatch):
    monkeypatch.setattr(gpus, "LOCKS", Path.cwd())
    monkeypatch.setattr(gpus, "_installed", lambda: ("GPU-a", "GPU-b"))
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    [another_jobs] = gpus.claim_gpus(1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(Colours, "libraries", libraries)
    seen = []
    say_colours(monkeypatch, lambda _: seen.append(",".join(gpus.visible_gpus())))
    with another_jobs:
        assert main(f"caption in/b.mp4 --out out --shard 0/1 --device {device}".split()) == 0
    assert seen == [sees]


def test_no_videos_file_takes_the_name_of_the_corrections():
    Path("out").mkdir(), Path("out/captions.csv").write_text("video,caption")
    run("out", "srt", "in/captions.mp4"), run("out", "csv", "in/captions.mp4")
    assert files("out").keys() == {"captions.csv", "captions.srt", "captions-video.csv"}
    assert files("out")["captions.csv"] == b"video,caption"


def test_a_job_parses_each_stored_result_at_most_once(monkeypatch):
    parsed, check = [], results.RESULTS_FORMAT.check
    counting = type("Counting", (), {"header": results.RESULTS_FORMAT.header})
    counting.check = staticmethod(lambda path, line: (parsed.append(line), check(path, line)))
    monkeypatch.setattr(results, "RESULTS_FORMAT", counting)
    run("out")
    assert not parsed
    run("out", "srt")
    assert len(parsed) == 2 * len(NAMES)  # A clip's caption, and its video's result.


def test_a_log_reads_on_past_a_line_that_was_half_written():
    ours, theirs = results.ResultLog(Path("log")), results.ResultLog(Path("log"))
    theirs["one"] = []
    ours["two"] = []
    theirs["three"] = []
    whole = Path("log").read_bytes()
    Path("log").write_bytes(whole[:-5])
    ours.refresh()
    assert ours.keys() == {"one", "two"}
    Path("log").write_bytes(whole)
    ours.refresh()
    assert ours.keys() == {"one", "two", "three"}


def test_memory_holds_neither_results_nor_thumbnails_of_finished_videos(films, monkeypatch):
    large, index = "x" * 200_000, probe.index_video(films[0])
    clips = [*sampling.sample_video(films[0], index, [Span(0, 1)], SamplingSettings(2), None)]
    monkeypatch.setattr(DecoderProcess, "stream", lambda *_: iter(clips))
    monkeypatch.setattr("vidgraph.captioning.clips.index_video", lambda _: index)
    monkeypatch.setattr("vidgraph.captioning.clips._scan", lambda *_: (None, {}))
    monkeypatch.setattr(page, "stills_of", lambda *_: page.Stills([1, 1], 1, [[(0, large)]]))
    monkeypatch.setattr(
        Colours, "_describe", lambda *_: Prediction("A ball.", unsupported=(large,))
    )

    def peak(count):
        Path(f"in{count}").mkdir()
        for number in range(count):
            Path(f"in{count}/{number}.mp4").write_text(str(number))
        tracemalloc.start()
        try:
            assert run(f"out{count}", "html", f"in{count}") == {}
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # It imports the rest.
    assert peak(64) - peak(16) < 48 * len(large) / 2
    assert Path("out64/review.html").stat().st_size > 64 * 2 * len(large)
