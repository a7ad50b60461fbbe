"""Chats, annotation tools' exports and trainers' sidecars give the captions that they hold."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.corpus.samples import read_annotations, write_json
from tests.corpus.test_layouts import here, read, said, with_videos  # noqa: F401
from vidgraph.errors import VidgraphError
from vidgraph.tables.names import NameMatcher
from vidgraph.workflow.reading import announce_reading

PARAGRAPHS = "A ball rolls.\n\n**Setting:**\n- A grey backdrop.\n\n**Camera:** It stays still."
ELAN = "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - hh:mm:ss.ms\tEnd Time - ss.msec"


def write(**files):
    for name, text in files.items():
        Path(name.replace("_", ".")).write_bytes(text.encode())


def turns(*texts, role="role", content="content", names=("user", "assistant")):
    return [{role: names[n % 2], content: text} for n, text in enumerate(texts)]


def task(*results, cancelled=False, video="a.mp4"):
    return {"data": {"x": video}, "annotations": [{"result": results, "was_cancelled": cancelled}]}


def text_area(name, *texts, **value):
    return {"id": name, "type": "textarea", "from_name": name, "value": {"text": texts, **value}}


@pytest.mark.parametrize(
    "record",
    [
        {"video": "a", "dialog": turns("Say it.", "a dog", content="text")},
        {"videos": ["a"], "messages": turns("<video>Say it.", "<think>Hm.</think> a dog")},
        {
            "video": "a",
            "messages": turns("Hello", "Hi there", "<video>", "a dog", "Why?", "No idea"),
        },
        {"image": "a", "conversations": turns("Say", "a dog", role="from", names=("human", "gpt"))},
        {"messages": turns([{"type": "video_url", "video_url": {"url": "a"}}], "a dog")},
    ],
)
def test_only_the_assistants_answer_is_a_caption(record):
    for content in (record, [record], {"data": [record]}):
        assert said(read(content)) == [("a", ["a dog"])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"video": "a", "messages": turns("Say it.")}], "entry 1.*no turn of the assistant"),
        ([{"videos": ["a", "b"], "caption": "x"}], "entry 1 names 2 files"),
        ([{"video": "a", "meta": {"n": [{}]}}], r'"video", "meta". Add it\.$'),
        ("a dog runs\na cat sits", r"Add a header with those names\.$"),
        ([task(text_area("x", "a dog", ranges=[{"start": 1, "end": 9}]))], "task 1.*counts frames"),
        ([task({"type": "choices", "value": {}})], "no annotation with text"),
        ([task(text_area("x", "a dog")), {"id": 2}], "task 2 is not as Label Studio"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_without_false_advice(content, message):
    with pytest.raises(VidgraphError, match=message):
        read(content)


def test_captions_with_an_author_and_transcripts_are_no_chats():
    captions = turns("x", "y", content="text", names=("human", "model"))
    assert said(read([{"video": "a", "captions": captions}])) == [("a", ["x", "y"])]
    spoken = [{"speaker": "user", "start": 1, "end": 2, "text": "x"}]
    assert said(read([{"video": "a", "turns": spoken}])) == [("a@1-2", ["x"])]


REGIONS = [{"start": 1, "end": 2}, {"start": 3, "end": 4}]


@pytest.mark.parametrize(
    ("content", "cure", "clips"),
    [
        ([{"video": "a", "text": "Say it", "answer": "a dog"}], "caption=answer", {"a": ["a dog"]}),
        (
            [{"video": "a", "caption": ["x", "y"], "shots": REGIONS}],
            "times=shots",
            {"a@1-2": ["x"], "a@3-4": ["y"]},
        ),
        (
            [{"video": "a", "caption": "x", "meta": {"start_time": 1, "end_time": 2}}],
            "times=meta",
            {"a@1-2": ["x"]},
        ),
        ([{"video": "a", "caption": [*"xyz"], "segments": REGIONS}], "times=", {"a": [*"xyz"]}),
        ([{"video": "a", "caption": "x", "t": [{"ranges": REGIONS}]}], "times=", {"a": ["x"]}),
        (
            [task(text_area("en", "a dog"), text_area("fr", "un chien"))],
            "caption=fr",
            {"a.mp4": ["un chien"]},
        ),
        (
            "Ann\t\t00:00:01.000\t00:00:02.000\ta dog\nBo\t\t00:00:03.000\t00:00:04.000\ta cat",
            "caption=Bo",
            {"a@3-4": ["a cat"]},
        ),
    ],
)
def test_nested_times_and_answers_are_refused_with_a_cure_that_works(content, cure, clips):
    with pytest.raises(VidgraphError, match=f"--columns {cure.partition('=')[0]}="):
        read(content)
    assert dict(said(read(content, dict([cure.split("=")])))) == clips


def test_a_whole_videos_caption_stays_so_and_its_unread_segments_are_named():
    events = [region | {"caption": text} for region, text in zip(REGIONS, "xy", strict=True)]
    content = [{"video": "a", "caption": "all", "events": events}]
    assert said(corpus := read(content)) == [("a", ["all"])]
    assert "--columns caption=events" in corpus.reading[0]
    assert said(read(content, {"caption": "events"})) == [("a@1-2", ["x"]), ("a@3-4", ["y"])]


def test_label_studio_gives_only_finished_captions():
    first = task(text_area("caption", "a dog", "a pup"), text_area("notes", "too dark"))
    first["predictions"] = [{"result": [text_area("caption", "a cat")]}]
    skipped = task(text_area("caption", "a cow"), cancelled=True, video="b.mp4")
    corpus = read([first, skipped, task(text_area("caption", "a sign", x=1, y=2))])
    assert said(corpus) == [("a.mp4", ["a dog", "a pup"])]
    assert all(part in corpus.reading[0] for part in ('Ignored: "notes"', "skipped: 1", "a box"))


def test_label_studios_name_for_a_file_finds_it_but_no_other_prefix_does():
    upload, files = "/data/upload/1/7f52380e-my_clip.mp4", ["my clip.mp4", "b.mp4"]
    assert NameMatcher(files).matches(upload) == ["my clip.mp4"]
    assert NameMatcher(files).matches("/data/local-files/?d=my%20clip.mp4") == ["my clip.mp4"]
    assert NameMatcher([upload]).matches("my clip") == [upload]
    assert NameMatcher([*files, "7f52380e-my_clip.mp4"]).matches(upload) == ["7f52380e-my_clip.mp4"]
    assert NameMatcher(files).matches("20240101-b.mp4") == []


def test_an_elan_file_without_a_file_column_is_of_the_video_of_its_name():
    rows = ["00:00:00.400\t0.4\t00:00:02.600\t2.6\ta dog runs\t", "\t3\t\t4\t\tnod"]
    corpus = read("\n".join([f"{ELAN}\tWhat\tGesture", *rows]), name="roll.txt")
    assert said(corpus) == [("roll@0.4-2.6", ["a dog runs"])]


def test_vias_export_of_temporal_segments_gives_them():
    header = "metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata"
    row = '"1_k","[""a.mp4""]",0.4,2.6,"{""TEMPORAL-SEGMENTS"":""a dog""}"'
    assert said(read(f"# CSV_HEADER = {header}\n{row}")) == [("a.mp4@0.4-2.6", ["a dog"])]


def test_karpathys_restval_is_training_data():
    images = [{"filename": "a.jpg", "split": "restval", "sentences": [{"raw": "a dog"}]}]
    assert read({"images": images}).clips[0].split == "train"


@pytest.mark.parametrize(
    ("text", "captions"),
    [
        (PARAGRAPHS.replace("\n", "\r\n"), [PARAGRAPHS]),
        ("A dog.\n\nIt is wet.\n", ["A dog.\n\nIt is wet."]),
        ("A dog.\n- wet\n- brown", ["A dog.\n- wet\n- brown"]),
        ("\nA dog.\nA pup.\n\n", ["A dog.", "A pup."]),
        ("A dog.\r\r\nA pup.\r\r\n", ["A dog.", "A pup."]),
    ],
)
@pytest.mark.parametrize("name", ["a_txt", "a_caption"])
def test_a_sidecar_with_paragraphs_is_one_caption_and_plain_lines_are_several(name, text, captions):
    write(a_mp4="", **{name: text})
    assert said(read_annotations(Path())) == [("a", captions)]


def test_of_two_sidecars_the_txt_is_read_and_the_other_named():
    write(a_mp4="", a_txt="a dog", a_caption="a cat")
    assert said(corpus := read_annotations(Path())) == [("a", ["a dog"])]
    assert '"a.caption"' in corpus.reading[-1]


def test_a_sidecar_describes_a_picture_only_if_no_video_has_its_name():
    Path("videos").mkdir()
    write(**{"videos/a_txt": "a dog", "videos/b_txt": "a cat"})
    corpus = with_videos("videos", "a.mp4", "a.jpg", "b.JPG")
    assert sorted(corpus.files.values()) == ["videos/a.mp4", "videos/b.JPG"]


@pytest.mark.parametrize(
    ("content", "clip"),
    [
        ({"description": "a dog", "id": 7}, "a"),
        ([{"start": 1, "end": 2, "text": "a dog"}], "a@1-2"),
        ({"text": "all", "chunks": [{"timestamp": [1, 2], "text": "a dog"}]}, "a@1-2"),
        ({"events": [{"start": 1, "end": 2, "caption": "a dog"}]}, "a@1-2"),
        ({"a": [{"start": 1, "end": 2, "caption": "a dog"}]}, "a@1-2"),
        ({"video": "b", "caption": "a dog"}, "b"),
    ],
)
def test_json_beside_a_video_describes_it_unless_it_names_another(content, clip):
    write(a_mp4="", a_json=json.dumps(content))
    assert said(read_annotations(Path())) == [(clip, ["a dog"])]


def test_transcripts_do_not_join_a_table_of_captions():
    write(a_mp4="", captions_csv="video,caption\na,a dog")
    write_json(Path("a.json"), {"segments": [{"start": 1, "end": 2, "text": "hello"}]})
    assert said(corpus := read_annotations(Path())) == [("a", ["a dog"])]
    assert '"a.json"' in corpus.reading[-1]


def test_two_line_files_must_have_as_many_lines():
    write(prompt_txt="a dog\na cat\n", videos_txt="a.mp4\nb.mp4\n", images_txt="a.png\nb.png")
    for path in (Path(), Path("prompt.txt")):
        assert said(read_annotations(path)) == [("a.mp4", ["a dog"]), ("b.mp4", ["a cat"])]
    write(prompt_txt="\na cat\n")
    with pytest.raises(VidgraphError, match="1 captions for the 2 videos of videos.txt"):
        read_annotations(Path())


def test_a_project_is_told_of_other_captions_and_its_last_corpus_keeps_the_old_ones(capsys):
    lines = [line for line in PARAGRAPHS.split("\n") if line]
    earlier = read([{"video": "a", "caption": lines, "split": "train"}], name="old.json")
    earlier.save(Path("results/corpus.json"))
    Path("data").mkdir()
    write(**{"data/a_mp4": "", "data/a_txt": PARAGRAPHS})

    def announced(path):
        corpus = read_annotations(Path(path))
        announce_reading(
            SimpleNamespace(name="x", root=Path("results"), generated=False, corpus=corpus)
        )
        return capsys.readouterr().err

    assert '"a" (captions: 4, now 1). Models that train' in announced("data")
    assert "again" not in announced("results/corpus.json")
    assert read_annotations(Path("results/corpus.json")).clips == earlier.clips
