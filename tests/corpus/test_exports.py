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


def task(*results, cancelled=False, video="a.mp4", **data):
    annotation = {"result": results, "was_cancelled": cancelled}
    return {"data": {"x": video, **data}, "annotations": [annotation]}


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
        {"video": "a", "messages": {"role": ["user", "assistant"], "text": ["Say it.", "a dog"]}},
        {"video": "a", "texts": [{"user": "Say it.", "assistant": "a dog"}]},
        {"video": "a", "prompt": turns("Say it."), "completion": turns("", "a dog")[1:]},
        {"video": "a", "messages": turns("Say it."), "chosen": "a dog", "rejected": "a cat"},
        {
            "video": "a",
            "messages": turns("Say it.", [{"type": "reasoning", "text": "Hm."}, {"text": "a dog"}]),
        },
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
        ("a.mp4,0.5,2.5,a dog", r"Add a header with those names\.$"),
        ("start\tend\ttext\n0\t2000\ta dog", r"Add a header with those names\.$"),
        ([task(text_area("x", "a dog", ranges=[{"start": 1, "end": 9}]))], "task 1.*counts frames"),
        ([task({"type": "choices", "value": {}})], "no annotation with text"),
        ([task(text_area("x", "a dog")), {"id": 2}], "task 2 is not as Label Studio"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused_without_false_advice(content, message):
    with pytest.raises(VidgraphError, match=message):
        read(content)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "video", "video": "a", "video_start": 1, "video_end": 2.5, "fps": 2},
        {"fileData": {"fileUri": "a"}, "videoMetadata": {"startOffset": "1s", "endOffset": "2.5s"}},
    ],
)
def test_a_prompt_about_part_of_a_video_gives_that_segment(part):
    assert said(read([{"messages": turns([part], "a dog")}])) == [("a@1-2.5", ["a dog"])]


def test_a_video_that_is_an_object_keeps_its_times():
    record = {"video": {"path": "a", "start": 1, "end": 2}, "caption": "a dog"}
    assert said(read([record])) == [("a@1-2", ["a dog"])]


def test_an_assistants_turn_keeps_its_markdown_and_its_lines():
    text = "A **chef** cooks.\nAssistant: a man who chops."
    assert said(read([{"video": "a", "messages": turns("Say it.", text)}])) == [("a", [text])]


def test_a_whole_chat_in_a_caption_is_warned_of(caplog):
    read([{"video": "a", "text": "[INST] Say it. [/INST] a dog"}, {"video": "b", "text": "a: b"}])
    assert "entry 1: '[INST] Say it. [/INST]' looks like" in caplog.text
    assert "like it: 1." in caplog.text


def test_dates_and_other_ranges_are_no_times():
    meta = {"filmed": {"start": "2020-01-01", "end": "2020-01-02"}, "age": {"from": 3, "to": 5}}
    assert said(read([{"video": "a", "caption": "x", **meta}])) == [("a", ["x"])]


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
        ([{"video": "a", "conversation": [*"xy"]}], "caption=conversation", {"a": [*"xy"]}),
        (
            [{"video": "a", "caption": "x", "meta": {"start_sec": 1, "end_sec": 2}}],
            "times=meta",
            {"a@1-2": ["x"]},
        ),
        ([{"video": "a", "caption": "x", "meta": {"timestamp": [1, 2]}}], "times=", {"a": ["x"]}),
        ([task(text_area("x", "a dog", ranges=REGIONS))], "times=", {"a.mp4": ["a dog"]}),
        (
            [task(text_area("x", "a dog"), clip_start=1, clip_end=2)],
            "start=clip_start,end=clip_end",
            {"a.mp4@1-2": ["a dog"]},
        ),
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
    assert dict(said(read(content, dict(one.split("=") for one in cure.split(","))))) == clips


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


def test_an_imported_caption_gives_way_to_a_rewrite_but_not_to_a_comment():
    def tasks(area):
        return [task(text_area(area, "looks good")) | {"data": {"video": "a", "caption": "a dog"}}]

    assert said(read(tasks("comment"))) == [("a", ["a dog"])]
    assert said(read(tasks("fixed"), {"caption": "caption"})) == [("a", ["a dog"])]
    assert said(corpus := read(tasks("fixed"))) == [("a", ["looks good"])]
    assert 'imported with the tasks are ignored: "caption"' in corpus.reading[0]


def test_label_studios_regions_without_text_are_named():
    region = {"id": "r", "type": "labels", "value": REGIONS[0]}
    assert said(corpus := read([task(region, text_area("x", "a dog"))])) == [("a.mp4", ["a dog"])]
    assert "Regions of the timeline" in corpus.reading[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{ELAN}\tWhat\r\n00:00:00.400\t0.4\t00:00:02.600\t2.6\ta dog",
        "What\t\t0.4\t2.6\t2.2\ta dog",
        "What\t00:00:00.400\t00:00:02.600\t00:00:02.200\ta dog",
        "What\tAnn\t00:00:00.400\t0.4\t400\t00:00:02.600\t2.6\t2600\ta dog",
        '"What"\t""\t"00:00:00.400"\t"0,4"\t"00:00:02.600"\t"2,6"\t"a dog"',
        '"0,4"\t"2,6"\t"a dog"',
        "0.400000\t2.600000\ta dog\r\n",
        "0.4,2.6,a dog\r\n,,\r\n",
        '"0,4","2,6","a dog"',
        "0,4;2,6;a dog",
        "[00:00.400 --> 00:02.600]  a dog",
    ],
)
def test_a_text_beside_its_video_gives_its_times_and_not_words_of_them(text):
    write(a_mp4="", a_txt=text)
    assert said(read_annotations(Path())) == [("a@0.4-2.6", ["a dog"])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('0,2,"3 dogs, all brown"', ("a@0-2", ["3 dogs, all brown"])),
        ("1,000,000 people march", ("a", ["1,000,000 people march"])),
        ("3,2,1, and a rocket starts", ("a", ["3,2,1, and a rocket starts"])),
    ],
)
def test_numbers_between_commas_are_times_unless_they_belong_to_the_caption(text, expected):
    write(a_mp4="", a_txt=text)
    assert said(read_annotations(Path())) == [expected]


def test_a_timed_line_that_is_too_long_for_csv_is_refused_with_its_place():
    write(a_mp4="", a_txt="0,2," + "a dog " * 30_000)
    with pytest.raises(VidgraphError, match="a.txt, line 1 is too long"):
        read_annotations(Path())


def test_times_that_cannot_be_read_do_not_become_words_of_a_sidecar():
    write(a_mp4="", a_txt="What\t\t400\t2600\t2200\ta dog")
    with pytest.raises(VidgraphError, match="a.txt, line 1: this file has times"):
        read_annotations(Path())


def test_a_choice_in_via_gives_its_text_and_a_single_frame_is_no_segment():
    attribute = '{"1":{"aname":"what","type":4,"options":{"0":"a cat","1":"a dog"}}}'
    rows = [f'"[""a.mp4""]","{z}","{{""1"":""1""}}"' for z in ("[1,2]", "[3.5]")]
    header = "# CSV_HEADER = metadata_id,file_list,temporal_coordinates,metadata"
    corpus = read("\n1,".join([f"# ATTRIBUTE = {attribute}\n{header}", *rows]))
    assert said(corpus) == [("a.mp4@1-2", ["a dog"])] and "one frame" in corpus.reading[0]


def test_whispers_whole_output_gives_the_segments_that_have_words():
    segments = [{"start": n, "end": n + 1, "text": t} for n, t in enumerate([" ♪", " a dog", ""])]
    write(a_mp4="", a_txt="a dog", a_srt="", a_vtt="WEBVTT", a_tsv="start\tend\ttext", b_mp4="")
    write_json(Path("a.json"), {"text": " ♪ a dog", "segments": segments})
    write_json(Path("b.json"), {"text": "", "segments": [], "language": "en"})
    assert said(read_annotations(Path())) == [("a@1-2", ["a dog"])]


def test_whisper_cpps_segments_keep_their_times():
    times = {"timestamps": {"from": "00:00:01,000", "to": "00:00:02,500"}}
    segment = times | {"offsets": {"from": 1000, "to": 2500}, "text": " a dog"}
    write(a_mp4="", a_json=json.dumps({"systeminfo": "", "transcription": [segment]}))
    assert said(read_annotations(Path())) == [("a@1-2.5", ["a dog"])]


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
        ("A dog.\nCamera: static.", ["A dog.\nCamera: static."]),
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


def test_times_in_a_url_are_not_ignored_in_silence():
    row = {"video": "https://example.org/a.mp4#t=1,2", "caption": "a dog"}
    with pytest.raises(VidgraphError, match='"#t=1,2". Give them as `start`'):
        read([row])
    assert [clip.end for clip in read([row | {"start": 1, "end": 2}]).clips] == [2]
    assert [clip.end for clip in read([row], columns="times=").clips] == [None]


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
