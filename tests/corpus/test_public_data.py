import json

import pytest

from tests.corpus.samples import read_annotations, write_activitynet, write_json, write_msvd
from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.types import SPLITS, Box, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import DataSettings

# The first and last clips of MSVD's three splits.
MSVD_EDGES = {
    "-4wsuPCjDBc_5_15": "train",
    "bQJQGoJF7_k_145_153": "train",
    "bQJQGoJF7_k_162_169": "val",
    "eyMYc-37Sk4_0_10": "val",
    "eyhzdC936uk_15_27": "test",
    "zzit5b_-ukg_5_20": "test",
}
TRAINVAL = "anet_entities_cleaned_class_thresh50_trainval.json"


def sizes(corpus):
    return [len(corpus.split(split)) for split in SPLITS]


def with_videos(captions, folder, names, **settings):
    folder.mkdir()
    for name in names:
        (folder / name).touch()
    data = DataSettings(captions=str(captions), videos=str(folder), **settings)
    return read_corpus(data, need_videos=True, skip_missing=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["numbered", "descriptions", "csv"])
def test_msvds_three_layouts_give_the_standard_split(tmp_path, layout, encoding):
    numbers = dict(zip(MSVD_EDGES, (1, 1200, 1201, 1300, 1301, 1970), strict=True))
    rows = ["VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description"]
    for name in MSVD_EDGES:
        video, start, end = name.rsplit("_", 2)
        for language, text in (("English", "a dog"), ("German", "ein Hund"), ("English", "")):
            rows.append(f"{video},{start}.0,{end},7,clean,20,{language},{text}")
    files = {
        "numbered": {
            "a.txt": [f"vid{k}\ta dog" for k in numbers.values()],
            "b.txt": [f"{name} vid{k}" for name, k in numbers.items()],
        },
        "descriptions": {"a.txt": ["# Notes", "#", "", *(f"{name} a dog" for name in MSVD_EDGES)]},
        "csv": {"a.csv": rows},
    }[layout]
    for name, lines in files.items():
        (tmp_path / name).write_bytes("\r\n".join(lines).encode(encoding))
    clips = read_annotations(tmp_path).clips
    assert [(clip.video, clip.split) for clip in clips] == list(MSVD_EDGES.items())
    assert all([c.text for c in clip.captions] == ["a dog"] and not clip.end for clip in clips)


def test_a_whole_folder_of_videos_stands_in_for_msvds_mapping(tmp_path):
    captions = write_msvd(tmp_path / "captions", 1200, 100, 670)
    (captions / "youtube_mapping.txt").unlink()
    names = [f"{'Za'[k % 2]}{k:010d}_0_5.avi" for k in range(1970)]
    clips = with_videos(captions, tmp_path / "videos", names).clips
    assert [clips[k].video for k in (1, 985)] == ["Z0000000002_0_5", "a0000000001_0_5"]


def test_msvds_videos_may_be_named_by_number(tmp_path):
    names = ["vid1.avi", "vid1201.avi", "vid1301.avi"]
    corpus = with_videos(write_msvd(tmp_path / "captions", 1, 1, 1), tmp_path / "videos", names)
    assert corpus.files[corpus.clips[1].video] == str(tmp_path / "videos/vid1201.avi")


def test_a_kind_that_the_files_do_not_have_is_refused(tmp_path):
    with pytest.raises(VidgraphError, match="no annotations of msrvtt.*test_videodatainfo.json"):
        read_annotations(write_msvd(tmp_path), "msrvtt")


def test_msrvtts_clips_are_not_cut_again(tmp_path):
    videos = [
        {"video_id": f"video{n}", "start time": 50.5, "end time": 60, "split": split}
        for n, split in ((10, "train"), (9, "train"), (11, "validate"))
    ]
    sentences = [{"sen_id": 0, "video_id": v["video_id"], "caption": "a dog"} for v in videos * 2]
    path = write_json(tmp_path / "a.json", {"videos": videos, "sentences": sentences})
    assert [(c.id, c.split, c.start, len(c.captions)) for c in read_annotations(path).clips] == [
        ("video9", "train", None, 2),
        ("video10", "train", None, 2),
        ("video11", "val", None, 2),
    ]


def edit_first_segment(folder, **changes):
    content = json.loads((folder / TRAINVAL).read_text())
    segments = content["annotations"]["v_tra00000000"]["segments"]
    segments["0"] |= changes
    del segments["1"]
    write_json(folder / TRAINVAL, content)


def test_a_box_serves_several_words_and_a_segment_may_have_none(tmp_path):
    edit_first_segment(
        write_activitynet(tmp_path),
        tokens=["A", "", "man", "and", "his", "dog", "follow", "him"],
        process_clss=[["man", "he"], ["dog"]],
        process_idx=[[2, 7], [5]],
    )
    corpus = read_annotations(tmp_path)
    first, second = corpus.clips[:2]
    assert (first.id, first.start, first.end) == ("v_tra00000000_segment_00", 0, 8)
    assert first.captions[0].tokens[7] == "him"
    assert first.captions[0].boxes[0] == Box((40, 30, 300, 380), ("man", "he"), (2, 7), frame=2)
    assert (second.segment, second.captions[0].boxes) == (1, ())
    assert (corpus.box_width, corpus.box_frames, sizes(corpus)) == (720, 10, [8, 4, 4])
    corpus.save(tmp_path / "corpus.json")
    assert Corpus.load(tmp_path / "corpus.json") == corpus


def test_test_boxes_are_withheld_but_their_words_are_known(tmp_path):
    corpus = read_annotations(write_activitynet(tmp_path))
    [caption] = corpus.split("test")[0].captions
    assert corpus.withheld_splits == ("test",)
    assert (caption.boxes, caption.withheld) == ((), ((1, "man"), (4, "ball")))


@pytest.mark.parametrize(
    "change",
    [
        {"frame_ind": [2]},
        {"frame_ind": [2, 10]},
        {"process_idx": [[1], [40]]},
        {"timestamps": [3, 8]},
    ],
)
def test_a_faulty_segment_is_named(tmp_path, change):
    edit_first_segment(write_activitynet(tmp_path), **change)
    with pytest.raises(VidgraphError, match="trainval.json, v_tra00000000 segment 0"):
        read_annotations(tmp_path)


def test_missing_boxes_are_not_passed_over_in_silence(tmp_path, caplog):
    (write_activitynet(tmp_path) / TRAINVAL).unlink()
    data = DataSettings("activitynet", str(tmp_path))
    assert "without boxes" in read_corpus(data, need_videos=False, skip_missing=False).source
    assert TRAINVAL in caplog.text


def test_dense_references_hold_only_a_splits_present_videos(tmp_path):
    captions = write_activitynet(tmp_path / "captions")
    names = ["v_tra00000000.mp4", "val00000001.mkv", "v_tes00000000.webm"]
    corpus = with_videos(captions, tmp_path / "videos", names, allow_subset=True)
    first, second = corpus.dense_references["val"]
    assert list(first) == list(second) == ["v_val00000001"]
    assert second["v_val00000001"]["sentences"] == ["A game."]
    assert corpus.absent == 10


def test_real_msvd_is_told_from_its_content(shared):
    folder = shared / "data/msvd"
    data = DataSettings("table", str(folder / "captions"), str(folder / "videos"), True)
    subset = read_corpus(data, need_videos=True, skip_missing=False)
    assert (sizes(subset), subset.absent) == ([70, 7, 29], 1864)
    whole = read_annotations(folder / "captions")
    assert sizes(whole) == [1200, 100, 670]
    assert sum(len(clip.captions) for clip in whole.clips) == 80_827
    as_typed = read_annotations(folder / "corpus-csv")
    assert [(c.id, c.split) for c in as_typed.clips] == [
        (c.id, c.split) for c in whole.clips[1200:]
    ]


def test_real_msrvtt(shared):
    corpus = read_annotations(shared / "data/msrvtt")
    assert sizes(corpus) == [6513, 497, 2990]
    assert {len(clip.captions) for clip in corpus.clips} == {20}


@pytest.mark.slow
def test_real_activitynet(shared):
    corpus = read_annotations(shared / "data/activitynet")
    assert (sizes(corpus), len(corpus.left_out)) == ([37_421 - 4, 8774, 8731], 4)
    assert (len(corpus.classes), corpus.withheld_splits) == (431, ("test",))
    for split, files in corpus.dense_references.items():
        official = [shared / f"data/activitynet/anet_entities_{split}_{n}.json" for n in (1, 2)]
        assert files == [json.loads(path.read_text()) for path in official]
