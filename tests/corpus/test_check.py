import json
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import vidgraph
from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.fingerprint import content_hash
from vidgraph.cli import check
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.project.load import load_project
from vidgraph.workflow.dataset import DatasetPlan


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("videos").mkdir()


def write_video(name, shade):
    """Two seconds long."""
    with av.open(f"videos/{name}", "w") as container:
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        for _ in range(10):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), shade, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def run(capsys, table, *options):
    Path("captions.csv").write_text(table, encoding="utf-8")
    code = main(["check", "captions.csv", *options])
    return code, *capsys.readouterr()


def test_json_gives_names_and_captions_as_typed_even_with_empty_splits(capsys):
    table = 'video;caption;start;end;split\n001;"Él; corre!";1,5;0:04;train\nNA;<b>;;;train\n'
    code, out, _ = run(capsys, table, "--json")
    report = json.loads(out)
    assert (code, report["problems"]) == (0, [])
    assert [list(clip.values()) for clip in report["clips"]] == [
        ["001@1.5-4", "001", 1.5, 4, "train", ["Él; corre!"]],
        ["NA", "NA", None, None, "train", ["<b>"]],
    ]
    assert list(report["clips"][0]) == ["id", "video", "start", "end", "split", "captions"]
    assert "split val or test" in report["notes"][0]


def test_every_fault_is_reported_in_one_go(capsys):
    for shade, name in enumerate(("good.mp4", "short.mp4", "spare.mp4")):
        write_video(name, 80 * shade)
    shutil.copy("videos/good.mp4", "videos/copy.mp4")
    Path("videos/broken.mp4").write_text("not a video")
    table = (
        "video,caption,start,split\ngood,a dog,,train\ngood,a cat,1,test\ncopy,a dog,,val\n"
        "broken,a dog,,val\ngone,a dog,,test\nshort,a dog,30,train\nshort,,,train\n"
    )
    code, out, err = run(capsys, table, "--videos", "videos", "--json")
    report = json.loads(out)
    assert code == 1
    assert report["videos"] == {
        "intact": 3,
        "missing": ["gone"],
        "broken": ["broken", "short@30-"],
        "unused": ["videos/spare.mp4"],
    }
    stopping = ["is empty", "in two splits", "broken.mp4", "starts at 30 s", 'no video "gone"']
    for problem, cause in zip(report["problems"], [*stopping, "spare.mp4"], strict=True):
        assert cause in problem
    assert "5 problems would stop a run" in err
    assert "good.mp4 (train) and videos/copy.mp4 (val) are copies" in report["notes"][0]


def test_pictures_that_differ_in_one_pixel_are_no_copies(capsys):
    pixels = np.zeros((400, 400, 3), np.uint8)
    Image.fromarray(pixels).save("videos/a.bmp")
    pixels[100, 100] = 255  # Far from the file's start, middle and end.
    Image.fromarray(pixels).save("videos/b.bmp")
    shutil.copy("videos/b.bmp", "videos/c.bmp")
    table = "video,caption,split\na,a dog,train\nb,a dog,val\nc,a dog,test\n"
    report = json.loads(run(capsys, table, "--videos", "videos", "--json")[1])
    assert [note for note in report["notes"] if "copies" in note] == [
        "videos/b.bmp (val) and videos/c.bmp (test) are copies of one video in two splits."
    ]
    assert "The split leaks" in report["warnings"][0]


def test_check_shows_the_split_that_a_run_would_use_and_writes_nothing(capsys):
    Path("config.yaml").write_text("preset: own-videos\ndata: {allow_subset: true}\n")

    def table(numbers):
        names = [f"{number:03}{copy}.mp4" for number in numbers for copy in ("", " (1)")]
        for name in names:
            Path("videos", name).write_text(name[:3])
        return "video,caption\nabsent,a cat\n" + "".join(f"{name},a dog\n" for name in names)

    def planned():
        [dataset] = load_project().datasets.values()
        hashes = FileHashes(Path("results/hashes.json"))
        plan = DatasetPlan(dataset, Path("results"), hashes, records=True)
        return {clip.video: clip.split for clip in plan.corpus.clips}

    for numbers in (range(1, 7), range(1, 37)):
        before = {path: path.read_bytes() for path in Path("results").rglob("*.json")}
        shown = json.loads(run(capsys, table(numbers), "--json")[1])["clips"]
        assert {path: path.read_bytes() for path in Path("results").rglob("*.json")} == before
        assert {clip["video"]: clip["split"] for clip in shown[1:]} == planned()


def test_a_reviewed_row_does_not_pass_to_a_replaced_video(capsys, monkeypatch):
    Path("config.yaml").write_text("preset: own-videos\n")
    write_video("a.mp4", 0)
    saved = f"sha256:{content_hash(Path('videos/a.mp4'))}"

    def checked(content, header="checked"):
        table = f"video,caption,{header},hash\na.mp4,a dog,yes,{content}\n"
        code, _, errors = run(capsys, table, "--videos", "videos")
        return code, errors

    def planned():
        [dataset] = load_project().datasets.values()
        return DatasetPlan(dataset, Path("results"), FileHashes(Path("hashes.json"))).corpus

    assert checked(saved)[0] == 0 and len(planned().clips) == 1
    with monkeypatch.context() as patch:
        patch.setattr(
            "vidgraph.cache.file_hashes.file_digest", lambda _: pytest.fail("Read again.")
        )
        planned()

    write_video("a.mp4", 200)
    assert checked("")[0] == checked(saved, "approved")[0] == 0
    code, errors = checked(saved)
    assert code == 1 and "row 2: videos/a.mp4 has changed" in errors
    with pytest.raises(VidgraphError, match="row 2: videos/a.mp4 has changed.*empty its `hash`"):
        planned()


def test_the_summary_counts_by_split_and_an_unused_video_is_no_failure(capsys):
    for shade, name in enumerate("abcd"):
        write_video(f"{name}.mp4", 60 * shade)
    table = f"video,caption,split\na,a dog,train\na,{'a ' * 40},train\nb,a b c,val\nc,a b c,test\n"
    code, out, err = run(capsys, table, "--videos", "videos")
    assert (code, err) == (0, "")
    assert ["train", "1", "1", "2"] in [line.split() for line in out.split("\n")]
    assert "2 to 40 words, median 3" in out
    assert "3 intact, 0 missing, 0 broken, 1 unused" in out
    assert "cuts 1 of them" in out


def test_a_subset_that_the_config_allows_is_no_failure(capsys):
    write_video("a.mp4", 0)
    table = "video,caption\na,a dog\nb,a cat\n"
    assert run(capsys, table, "--videos", "videos")[0] == 1
    Path("config.yaml").write_text("preset: own-videos\ndata: {allow_subset: true}\n")
    code, out, _ = run(capsys, table, "--videos", "videos")
    assert code == 0 and "1 missing" in out


def test_an_unreadable_table_gives_a_message_and_no_result(capsys):
    code, out, err = run(capsys, "name,words\na,b\n", "--json")
    assert (code, out) == (1, "")
    assert err.startswith("captions.csv: no header")


def test_the_disk_estimate_follows_the_projects_config(capsys):
    Path("config.yaml").write_text("preset: own-videos\nregions: {count: 100}\n")
    table = "video,caption\n" + "".join(f"clip{n},a dog\n" for n in range(10))
    disk = json.loads(run(capsys, table, "--json")[1])["disk"]
    [dataset] = load_project().datasets.values()
    regions = 10 * dataset.config.sampling.frames * 100
    assert disk["settings"] == "config.yaml"
    assert disk["bytes"]["features"] == pytest.approx(regions * 2048 * 2, rel=0.1)
    assert "frames" not in disk["bytes"]  # No video was looked at.


def test_check_needs_only_the_light_install():
    write_video("a.mp4", 0)
    Path("captions.csv").write_text("video,caption\na,a dog\n")
    script = (
        f"import sys; sys.path.insert(0, {str(Path(vidgraph.__file__).parents[1])!r})\n"
        "for name in 'torch h5py pandas tqdm simplemma decord safetensors'.split():\n"
        "    sys.modules[name] = None\n"
        "from vidgraph.cli.main import main\n"
        "sys.exit(main(['check', 'captions.csv', '--videos', 'videos']))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and not hasattr(check, "needs")
