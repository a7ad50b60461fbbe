"""Data as it is distributed: each layout gives the same clips, and nothing is dropped."""

import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus.samples import read_annotations, write_json
from tests.corpus.writers import WITHOUT_TIMES, WRITERS, write_csv
from vidgraph.cli.main import main
from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.types import SPLITS
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import DataSettings
from vidgraph.tables.layouts.registry import LAYOUTS, SIDECAR

NAMES = ["001", "NA", "1e5", "-4ws_5_15", "my clip", "café", "take.1"]
WORDS = ["a", "Dög", "runs,", '"big"', "so;", "man's", "3", "[sic]", "R&B"]
sentences = st.lists(st.sampled_from(WORDS), max_size=5).map(lambda w: " ".join(["one", "x", *w]))
spans = st.tuples(st.integers(0, 99), st.integers(1, 99)).map(lambda t: (t[0] / 4, sum(t) / 4))
clips = st.lists(st.tuples(spans, sentences), min_size=1, max_size=4, unique=True)
data_sets = st.dictionaries(st.sampled_from(NAMES), clips, min_size=3, max_size=5).map(
    lambda videos: [
        (f"{name}.mp4", SPLITS[number % 3], *span, text)
        for number, (name, own) in enumerate(videos.items())
        for span, text in own
    ]
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(corpus):
    return sorted(
        (c.video.rpartition("/")[2].removesuffix(".mp4"), c.split, c.start, c.end, caption.text)
        for c in corpus.clips
        for caption in c.captions
    )


def test_one_data_set_reads_the_same_in_every_layout(tmp_path_factory):
    said = set()

    @settings(max_examples=15, derandomize=True)
    @given(data_sets)
    def check(rows):
        for name, write in WRITERS.items():
            corpus = read_annotations(write(tmp_path_factory.mktemp(name), rows))
            times = (lambda row: (None, None)) if name in WITHOUT_TIMES else (lambda row: row[2:4])
            assert rows_of(corpus) == sorted((r[0][:-4], r[1], *times(r), r[4]) for r in rows), name
            said.update(corpus.reading)

    check()
    titles = [layout.title for layout in (*LAYOUTS.values(), SIDECAR)]
    assert [title for title in titles if not any(title in line for line in said)] == []


def read(text, columns=None, name="a.csv"):
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text))
    data = DataSettings(captions=name, columns=columns or {})
    return read_corpus(data, need_videos=False, skip_missing=False)


def said(corpus):
    return [(c.id, [caption.text for caption in c.captions]) for c in corpus.clips]


@pytest.mark.parametrize(
    "cell",
    [
        "['a dog', \"it's out\"]",
        "('a dog', \"it's out\")",
        "[np.str_('a dog'), np.str_(\"it's out\")]",
        "[u'a dog', u\"it's out\", nan]",
        'c("a dog", "it\'s out")',
        "['a dog'\n \"it's out\"]",
        '["a dog", "it\'s out"]',
        '{"text": ["a dog", "it\'s out"]}',
        '[{"text": ["a dog"]}, {"text": ["it\'s out"]}]',
        '[{"caption": "a dog", "conf": 0.4}, {"caption": "it\'s out", "conf": 0.1}]',
    ],
)
def test_a_list_in_a_cell_is_its_captions(cell):
    path = write_csv(Path("a.csv"), [["video", "caption"], ["a", cell]])
    assert said(read_annotations(path)) == [("a", ["a dog", "it's out"])]


@pytest.mark.parametrize("text", ["[music] a man sings", '("Hi") he says', "(a dog)", "['Tis] so"])
def test_a_caption_with_brackets_stays_one(text):
    path = write_csv(Path("a.csv"), [["video", "caption"], ["a", text]])
    assert said(read_annotations(path)) == [("a", [text])]


@pytest.mark.parametrize("header", ["caption1,caption2", "Caption,caption_b", "text,text.1"])
def test_numbered_columns_are_all_read(header):
    assert said(read(f"video,{header}\na,one,two\nb,,three")) == [
        ("a", ["one", "two"]),
        ("b", ["three"]),
    ]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("notes,caption_author", "shot at dusk,Ann Lee"),
        ("description,pred_caption", "a dog,the model says"),
        ("Timestamp,segment", "2024-01-02 10:00:00,3"),
        ("timestamp,category", "1700000000,train"),
        ("duration,in", "12,yes"),
        ("age_range,label", "18-25,playing guitar"),
        ("time of day,caption_n", "9:00 - 10:00,1"),
    ],
)
def test_what_is_no_caption_time_or_split_is_ignored_and_named(header, cells):
    corpus = read(f"video,caption,{header}\nd,a dog,{cells}")
    assert rows_of(corpus) == [("d", "", None, None, "a dog")]
    assert 'Ignored: "{}", "{}"'.format(*header.split(",")) in corpus.reading[0]


@pytest.mark.parametrize(
    ("text", "message", "cure", "captions"),
    [
        (
            "video,caption,description\na,a dog,a wet dog",
            '"description" could be',
            {"caption": ["caption", "description"]},
            2,
        ),
        (
            "video,text,Alt caption\na,a dog,a wet dog",
            "could be the caption",
            {"caption": "text"},
            1,
        ),
        ("videoid,url,name\na,x,a dog", '"videoid", "url", "name"', {"caption": "name"}, 1),
        ('[{"videoid": "a", "name": "a dog"}]', '"videoid", "name"', {"caption": "Name"}, 1),
        ("video,caption,time\na,a dog,0:05", "one time for each row", {"start": None}, 1),
        (
            "video,caption,start,end,span\na,a dog,1,2,5-6",
            "could be the start",
            {"start": "start"},
            1,
        ),
        (
            "video,caption,Src In,Src Out\na,x,1,2",
            "looks like `start`",
            {"start": "Src In", "end": "Src Out"},
            1,
        ),
        ("video,caption,start,stop_secs\na,x,1,2", "looks like `end`", {"end": "stop_secs"}, 1),
        ("video,caption,time_ms\na,x,1000-3000", "may not be seconds", {"times": ""}, 1),
        ("video,caption,times,num_frames\na,x,1-3,90", "may not be seconds", {"times": "times"}, 1),
        ("video,caption,fold\na,x,train\nb,x,eval", '"eval" is not a split', {"split": ""}, 1),
        ("video,caption,is_test\na,a dog,1", "looks like `split`", {"split": ""}, 1),
        (
            "video,caption,set,old\na,x,val,test\nb,x,val,val",
            "could be the split",
            {"split": "old"},
            1,
        ),
        ("video,caption\ntrain/a,x\ntest/b,x\nmore/c,x", "in no folder named", {"split": ""}, 1),
    ],
)
def test_two_readings_are_refused_with_a_cure_that_works(text, message, cure, captions):
    with pytest.raises(VidgraphError, match=f"a.csv.*{message}.*--columns"):
        read(text)
    assert len(read(text, cure).clips[0].captions) == captions


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("video,caption\na,b", {"caption": "nmae"}, 'no column "nmae".*"video", "caption"'),
        ("video,caption\na,b", {"captoin": "x"}, "closest: caption"),
        ("video,caption\na,\"['a dog', 'a ca\"", {}, "cut short"),
        ('video,caption,segment\na,b,"[1, 2]"\nc,d,soon', {}, "row 3.*not a start and an end"),
        ({"v": {"timestamps": [[1, 2]] * 3, "sentences": ["a", "b"]}}, {}, "2 captions for 3"),
        (
            "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n0:03 --> 0:04\nb\n",
            {},
            "not all of its 2 cues",
        ),
        ("a dog runs\ta.mp4", {}, "no header"),
        ("PAR1 cut short", {}, "not Parquet"),
        ("videoid\tname\n1001\ta woman waters a fern", {}, "--columns"),
    ],
)
def test_a_fault_is_named(text, columns, message):
    with pytest.raises(VidgraphError, match=message):
        read(text, columns)


def test_naming_one_end_does_not_drop_the_other():
    with pytest.raises(VidgraphError, match='"Begin - ss.msec" looks like `start`'):
        read("video,caption,Begin - ss.msec,Finish\na,x,1,2", {"end": "Finish"})


@pytest.mark.parametrize(
    "content",
    [
        {"a": {"start": [1, 3], "end": [2, 4], "text": ["x", "y"]}},
        [
            {"video": "a", "text": t, "timestamp": {"start": n, "end": n + 1}}
            for n, t in ((1, "x"), (3, "y"))
        ],
    ],
)
def test_times_as_lists_or_objects(content):
    assert said(read(content)) == [("a@1-2", ["x"]), ("a@3-4", ["y"])]


def test_lists_of_names_give_the_split():
    rows = [{"video": name, "caption": "x"} for name in ("a.mp4", "d.mp4")]
    corpus = read({"test": ["a.mp4"], "train": ["d.mp4"], "rows": rows}, name="a.json")
    write_json(Path("a.json"), rows)
    Path("testlist01.txt").write_text("a\n"), Path("train_list.txt").write_text("clips/d.mp4\n")
    assert read_annotations(Path()).clips == corpus.clips
    assert [clip.split for clip in corpus.clips] == ["test", "train"]


def test_a_downloaders_own_files_do_not_hide_the_captions():
    for name, text in {
        "a.mp4": "",
        "a.txt": "a dog",
        "a.json": "{}",
        "0_stats.json": '{"n": 2}',
    }.items():
        Path(name).write_text(text)
    assert said(read_annotations(Path())) == [("a", ["a dog"])]


def test_vatex_gives_its_english_captions_unless_told_otherwise():
    rows = [{"videoID": "a_000010_000020", "enCap": ["a dog", "a pup"], "chCap": ["一只狗在跑步"]}]
    assert said(read(rows)) == [("a_000010_000020", ["a dog", "a pup"])]
    assert said(read(rows, {"caption": "chCap"}))[0][1] == ["一只狗在跑步"]


def with_videos(captions, *names):
    for name in names:
        Path("videos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("videos", name).touch()
    return read_corpus(DataSettings(captions=str(captions)), need_videos=True, skip_missing=False)


def test_cocos_captions_go_to_the_named_files():
    images = [{"id": 1, "file_name": "2.mp4"}, {"id": 2, "file_name": "1.mp4"}]
    notes = [{"image_id": 1, "caption": "the woman"}, {"image_id": 2, "caption": "the boy"}]
    path = write_json(Path("a.json"), {"images": images, "annotations": notes})
    corpus = with_videos(path, "1.mp4", "2.mp4")
    assert {corpus.files[id_]: texts for id_, texts in said(corpus)}["videos/2.mp4"] == [
        "the woman"
    ]


def test_the_folders_of_the_files_give_the_split_unless_there_is_only_one():
    Path("a.csv").write_text("video,caption\nd,x\na,x")
    assert [c.split for c in with_videos("a.csv", "train/d.mp4", "car/a.mp4").clips] == ["", ""]
    Path("videos/car").rename("videos/Validation")
    corpus = with_videos("a.csv")
    assert [c.split for c in corpus.clips] == ["train", "val"] and "folders" in corpus.reading[-1]


@pytest.mark.parametrize("folder", ["videos", "tables"])
def test_videos_of_one_name_in_split_folders_stay_apart(folder):
    for split in SPLITS:
        write_csv(Path(folder, split, "metadata.csv"), [["file_name", "text"], ["0.mp4", split]])
    corpus = with_videos(folder, *(f"{split}/0.mp4" for split in SPLITS))
    assert {corpus.files[c.video]: (c.split, c.captions[0].text) for c in corpus.clips} == {
        f"videos/{split}/0.mp4": (split, split) for split in SPLITS
    }


def test_an_address_finds_its_download():
    Path("a.tsv").write_text("https://media.example.com/a/my%20clip.gif?size=2\ta dog runs.\n")
    assert [*with_videos("a.tsv", "my clip.gif").files.values()] == ["videos/my clip.gif"]


@pytest.mark.parametrize(
    ("files", "message"), [("a.en.srt a.de.srt", "of one video"), ("a.srt a.txt", "both as text")]
)
def test_two_kinds_of_files_for_one_video_are_refused(files, message):
    for name in ("a.mp4", *files.split()):
        Path(name).write_text("1\n00:00:01,000 --> 00:00:02,000\na dog\n")
    with pytest.raises(VidgraphError, match=message):
        read_annotations(Path())


def test_a_workbooks_empty_formatted_cells_are_never_parsed(monkeypatch):
    book = openpyxl.Workbook()
    for row in (["video", "caption"], [], ["a", "a dog"]):
        book.active.append(row)
    for cell in ("XFD1", "XFD3", "A2", "B1048576"):
        book.active[cell].number_format = "0.0"
    book.save("a.xlsx")
    assert b"1048576" in zipfile.ZipFile("a.xlsx").read("xl/worksheets/sheet1.xml")
    shown = []
    monkeypatch.setattr(
        "vidgraph.tables.layouts.workbooks._as_shown", lambda c: shown.append(c) or c.value
    )
    assert said(read_annotations(Path("a.xlsx"))) == [("a", ["a dog"])] and len(shown) == 4


def test_check_says_how_it_read_and_that_the_data_is_small(capsys, monkeypatch):
    monkeypatch.setattr("logging.Logger.handlers", [], raising=False)
    Path("a.csv").write_bytes("id;name;by\r\n1;un café;Zoë\r\n".encode("utf-16"))
    assert main(["check", "a.csv", "--columns", "video=id,caption=name"]) == 0
    out = capsys.readouterr().out
    assert 'in UTF-16. Separated by semicolons. Columns: video = "id"; caption = "name". ' in out
    assert 'Ignored: "by".\nThe split is from a hash' in out
    assert "too small for baseline" in out and "preset finetune" in out and "too few" in out
