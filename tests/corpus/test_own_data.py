import json
import unicodedata
from pathlib import Path

import pytest

from tests.corpus.samples import read_annotations
from vidgraph.corpus.read import read_corpus, require_splits
from vidgraph.corpus.types import Box
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import DataSettings

THREE = "video,caption,split\na,one,train\nb,two,val\nc,three,test\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")


def annotations(text):
    Path("captions.csv").write_text(text, encoding="utf-8")
    return read_annotations(Path("captions.csv"))


def located(rows, files, *, allow_subset=False, skip_missing=False):
    Path("captions.csv").write_text(THREE + rows, encoding="utf-8")
    for name in ("a.mp4", "b.mp4", "c.mp4", *files):
        Path("videos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("videos", name).touch()
    data = DataSettings(allow_subset=allow_subset)
    return read_corpus(data, need_videos=True, skip_missing=skip_missing)


def test_rows_of_one_stretch_of_one_video_are_one_clip():
    corpus = annotations(
        "video,caption,start,end,split\n"
        "a,One.,,,Validation\na.mp4,two,,,\na,three,1:05,70.5,\na,four,65,1:10.5,val\n"
    )
    assert [
        (c.id, c.start, c.end, c.split, [x.text for x in c.captions]) for c in corpus.clips
    ] == [
        ("a", None, None, "val", ["One.", "two"]),
        ("a@65-70.5", 65, 70.5, "val", ["three", "four"]),
    ]


def test_all_faulty_rows_are_told_at_once():
    with pytest.raises(VidgraphError) as raised:
        annotations(
            "video,caption,start,end,split\n"
            "a,,,,train\n,a dog,,,train\nb,a dog,5,5,train\nc,a dog,,,tset\n"
            f"d,{'dog ' * 600},,,val\ne,...,,,val\nf,one,0,1,train\nf.mp4,two,1,2,test\ng,one,,,\n"
        )
    expected = [
        "row 2: the caption is empty",
        "row 3: `video` is empty",
        "row 4: `end` (5) is not after `start` (5)",
        'row 5: "tset" is not a split (closest: test)',
        "row 6: the caption has 2,399 characters, and the limit is 2,000",
        "row 7: the caption has no words",
        'row 9: "f.mp4" is in two splits: test here, and train in captions.csv, row 8',
        'row 10: "g" has no split',
    ]
    for line, start in zip(str(raised.value).split("\n"), expected, strict=True):
        assert line.startswith(f"captions.csv, {start}")


def test_a_folder_may_hold_a_table_for_each_split():
    for split in ("train", "dev", "test"):
        Path(f"{split}.csv").write_text(f"video,caption\n{split}1,a dog\n")
    Path("README.txt").write_text("Notes")
    splits = {clip.id: clip.split for clip in read_annotations(Path()).clips}
    assert splits == {"train1": "train", "dev1": "val", "test1": "test"}


def test_an_empty_split_stops_a_run_with_the_cure():
    annotations("video,caption,split\na,a dog,train\n")
    with pytest.raises(VidgraphError, match="no clip in the split val or test.*`split`"):
        require_splits(read_annotations(Path("captions.csv")), DataSettings())


def boxed(*boxes):
    row = {"video": "a", "caption": "A man's red car hits a car.", "end": 9, "boxes": boxes}
    return annotations(json.dumps([row]))


def test_boxes_are_tied_to_their_words():
    corpus = boxed(
        {"word": "Man", "time": 1.5, "box": [1, 2, 30, 40], "class": "person"},
        {"word": "red car", "time": "0:02", "box": [5, 6, 70, 80]},
        {"word": "car", "occurrence": 2, "time": 3, "box": [7, 8, 90, 99]},
        {"class": "tree", "time": 3, "box": [0, 0, 9, 9]},
    )
    [clip] = corpus.clips
    assert clip.captions[0].tokens == ("a", "man", "'s", "red", "car", "hits", "a", "car")
    assert clip.captions[0].boxes == (
        Box((1, 2, 30, 40), ("person",), (1,), time=1.5),
        Box((5, 6, 70, 80), ("car",), (4,), time=2),
        Box((7, 8, 90, 99), ("car",), (7,), time=3),
    )
    assert sorted(box.classes[0] for box in clip.objects) == ["car", "car", "person", "tree"]
    assert corpus.classes == ("car", "person", "tree")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"word": "car"}, '"car" 2 times'),
        ({"word": "men"}, r'no "men" \(closest: man\)'),
        ({"time": 10}, "outside the row's start and end"),
        ({"time": None}, "needs a `time`"),
        ({"box": [50, 50, 20, 20]}, "not as a size"),
        ({"box": [0.1, 0.1, 0.5, 0.5]}, "Give it in pixels"),
        ({"bbox": []}, "closest: box"),
    ],
)
def test_a_faulty_box_is_named(change, message):
    with pytest.raises(VidgraphError, match=f"entry 1, box 1.*{message}"):
        boxed({"word": "man", "time": 1, "box": [1, 2, 30, 40]} | change)


@pytest.mark.parametrize(
    ("typed", "file", "others"),
    [
        ("001", "001.mp4", ["1.mp4", "001.srt", "._001.mp4"]),
        ("take.1", "take.1.MOV", ["take.mp4"]),
        ("-4ws_5_15.avi", "deep/er/-4ws_5_15.avi", []),
        ("café d'été", unicodedata.normalize("NFD", "café d'été.mp4"), []),
        ("Clip.MP4", "clip.mp4", []),
        ("Clip", "Clip.mp4", ["clip.mp4"]),
        ("x", "x.mp4", ["old/x.mp4"]),
        ("cats\\1", "cats/1.mp4", ["dogs/1.mp4", "1.mp4"]),
        ("C:\\videos\\cats\\1.mp4", "cats/1.mp4", ["1.mp4"]),
        ("odd.raw", "odd.raw", []),
    ],
)
def test_a_name_finds_its_file(typed, file, others):
    assert located(f"{typed},four,train\n", [file, *others]).files[typed] == f"videos/{file}"


def test_linked_folders_are_searched_once():
    Path("elsewhere").mkdir()
    Path("elsewhere/d.mp4").touch()
    Path("videos").mkdir()
    Path("videos/more").symlink_to("../elsewhere")
    Path("videos/loop").symlink_to(".")
    assert located("d,four,train\n", []).files["d"] == "videos/more/d.mp4"


@pytest.mark.parametrize(
    ("rows", "files", "message"),
    [
        ("d,four,train\n", ["d.mp4", "d.avi"], 'row 5: "d" fits both d.avi and d.mp4'),
        ("videos/a.mp4,four,test\n", [], '"videos/a.mp4" and "a" are both videos/a.mp4'),
        ("cats/1,four,train\n", ["dogs/1.mp4"], 'no video "cats/1"'),
        (
            "clip_07,four,train\n",
            ["clip_007.mp4"],
            r'(?s)3 of the 4.*row 5: no video "clip_07" in videos/ \(closest: clip_007.mp4\)'
            ".*allow_subset",
        ),
    ],
)
def test_a_name_without_exactly_one_file_stops_the_run(rows, files, message):
    with pytest.raises(VidgraphError, match=message):
        located(rows, files)


def test_missing_videos_are_counted_as_a_subset_or_as_left_out():
    subset = located("d,four,train\n", [], allow_subset=True)
    assert (len(subset.clips), subset.absent, subset.left_out) == (3, 1, {})
    skipped = located("d,four,train\n", [], skip_missing=True)
    assert (len(skipped.clips), skipped.absent, list(skipped.left_out)) == (3, 0, ["d"])


def test_a_subset_needs_a_video_of_each_split():
    located("", [])
    Path("videos/b.mp4").unlink()
    subset = read_corpus(DataSettings(allow_subset=True), need_videos=True, skip_missing=False)
    with pytest.raises(VidgraphError, match="no video of the split val"):
        require_splits(subset, DataSettings())


def test_a_clips_times_in_its_source_video_are_not_times_in_the_clip():
    corpus = annotations("file,caption,Source Video,source_start,source_end\na,A dog.,in/f.mp4,5,9")
    assert corpus.sources == {"a": "in/f.mp4"}
    assert [(clip.video, clip.start, clip.end) for clip in corpus.clips] == [("a", None, None)]
    assert not annotations("video,caption,source\na,A dog.,youtube").sources
    with pytest.raises(VidgraphError, match="looks like `start`"):
        annotations("video,caption,source_start,source_end\na,A dog.,5,9")


def test_a_checked_row_without_a_caption_is_left_out_and_an_unchecked_one_is_a_fault():
    corpus = annotations("video,caption,checked,draft\na,A dog.,,A dog.\nb,,yes,A cat sits here.")
    assert [clip.video for clip in corpus.clips] == ["a"] and "left out: 1" in corpus.reading[-1]
    with pytest.raises(VidgraphError, match="row 3: the caption is empty"):
        annotations("video,caption,checked\na,A dog.,\nb,,no")
