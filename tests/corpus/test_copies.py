"""The public data sets, in the copies that can be had today."""

import json
from collections import defaultdict

import pytest

from tests.corpus.samples import read_annotations, write_activitynet, write_json
from tests.corpus.test_public_data import MSVD_EDGES, TRAINVAL, sizes, with_videos
from vidgraph.errors import VidgraphError

EDGES = {0: "train", 6512: "train", 6513: "val", 7009: "val", 7010: "test", 9999: "test"}
TIMES = {"start time": 137.72, "end time": 149.44, "url": "https://example.com", "category": 9}


def frozen_in_time(folder, captions):
    said = [{"caption": text, "id": 0, "image_id": v} for v in captions for text in captions[v]]
    content = {"info": {}, "images": [{"id": video} for video in captions], "annotations": said}
    write_json(folder / "MSR_VTT.json", content)


def hugging_face(folder, captions):
    rows = [{"video_id": v, "video": f"{v}.mp4", "caption": captions[v]} | TIMES for v in captions]
    write_json(folder / "a.json", rows[: len(rows) * 7 // 10])
    write_json(folder / "b.json", rows[len(rows) // 2 :])


def clip4clip(folder, captions):
    videos = [{"video_id": video, "split": "train"} | TIMES for video in captions]
    said = [{"caption": text, "video_id": v, "sen_id": 0} for v in captions for text in captions[v]]
    write_json(folder / "MSRVTT_data.json", {"info": {}, "videos": videos, "sentences": said})


COPIES = [frozen_in_time, hugging_face, clip4clip]


@pytest.mark.parametrize("kind", ["msrvtt", "table"])
@pytest.mark.parametrize("write", COPIES)
def test_msrvtt_is_split_by_number_and_not_cut_again(tmp_path, write, kind):
    write(tmp_path, {f"video{number}": ["a dog", "a cat"] for number in EDGES})
    clips = read_annotations(tmp_path, kind).clips
    assert [(c.id, c.split, c.start, c.end, len(c.captions)) for c in clips] == [
        (f"video{number}", split, None, None, 2) for number, split in EDGES.items()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("write", COPIES)
def test_each_copy_of_the_real_captions_gives_the_official_clips(shared, tmp_path, write):
    official, captions = read_annotations(shared / "data/msrvtt"), defaultdict(list)
    for clip in official.clips:
        captions[clip.id] = [caption.text for caption in clip.captions]
    write(tmp_path, captions)
    corpus = read_annotations(tmp_path, "msrvtt")
    assert sizes(corpus) == [6513, 497, 2990] and corpus.clips == official.clips


@pytest.mark.parametrize("kind", ["msrvtt", "table"])
def test_the_retrieval_test_file_is_refused(tmp_path, kind):
    rows = [{"video_id": f"video{7020 + 2 * n}", "caption": "a dog"} for n in range(1000)]
    with pytest.raises(VidgraphError, match="test.json is MSR-VTT's 1,000-clip test file"):
        read_annotations(write_json(tmp_path / "test.json", rows), kind)


def test_ones_own_videos_may_have_such_names(tmp_path):
    rows = (f"video{n // 10},a dog,{n % 10},{n % 10 + 2}" for n in range(3000))
    (tmp_path / "a.csv").write_text("\n".join(["video,caption,start,end", *rows]))
    assert read_annotations(tmp_path).clips[0].end == 2
    (tmp_path / "a.csv").unlink()
    (tmp_path / "msrvtt.csv").write_text("video,caption,split\nvideo1,a,test\nvideo2,a,val\n")
    assert [clip.split for clip in read_annotations(tmp_path).clips] == ["test", "val"]


@pytest.mark.parametrize("kind", ["msvd", "table"])
@pytest.mark.parametrize("file", ["msvd_{}.json", "msvd.json"])
def test_msvd_as_json_lists_has_the_standard_split(tmp_path, kind, file):
    files = defaultdict(list)
    for name, split in MSVD_EDGES.items():
        files[file.format(split)].append(
            {"video_id": name, "video": f"{name}.avi", "caption": ["a"]}
        )
    for name, rows in files.items():
        write_json(tmp_path / name, rows)
    clips = read_annotations(tmp_path, kind).clips
    assert {clip.video.removesuffix(".avi"): clip.split for clip in clips} == MSVD_EDGES


def test_of_an_activitynet_video_in_two_containers_the_mp4_is_read(tmp_path, caplog):
    names = ["v_tra00000000.mkv", "v_tra00000000.mp4"]
    captions = write_activitynet(tmp_path / "captions")
    corpus = with_videos(captions, tmp_path / "videos", names, allow_subset=True)
    assert corpus.files["v_tra00000000"].endswith(".mp4") and "more than once: 1" in caplog.text


def test_early_entities_files_need_no_duration(tmp_path):
    whole = read_annotations(write_activitynet(tmp_path))
    content = json.loads((tmp_path / TRAINVAL).read_text())
    for video in content["annotations"].values():
        del video["duration"]
    write_json(tmp_path / TRAINVAL, content)
    assert read_annotations(tmp_path) == whole
