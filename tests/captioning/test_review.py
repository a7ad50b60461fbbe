"""The review page, in headless Chromium."""

import csv
import json
import os
import shutil
from contextlib import nullcontext
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import pytest

from tests.captioning.scripted import film, say_colours, segment, tracked
from tests.video.numbered import encode
from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.api import CaptionFolder
from vidgraph.captioning.folder.moments import Moment, moments_page
from vidgraph.captioning.folder.table import read_corrections
from vidgraph.captioning.writers.review import Reviewed, page_parts
from vidgraph.captioning.writers.stills import stills_of
from vidgraph.cli.main import main
from vidgraph.errors import VidgraphError
from vidgraph.video.worker import DecoderProcess

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("workplace")]
MARKUP = '=</script><img src=x onerror="window.ran = 1"><!-- $data "Zoë", 犬'
RED, BLUE, GREEN = (f"A {colour} ball lies on a table." for colour in ("red", "blue", "green"))
# No program can answer the browser's own picker. These handles reach the test's files instead.
PICKER = """window.showDirectoryPicker = async () => ({
  getFileHandle: async (name) => ({
    async getFile() {
      const [text, lastModified] = await readFile(name);
      return new File([text], name, { lastModified });
    },
    createWritable: async () => ({ write: (text) => writeFile(name, text), close() {} }),
  }),
})"""


@pytest.fixture
def page(browser):
    """Fails the test if a tab raises an error or reaches for the network."""
    tabs, faults = browser.new_context(), []
    tabs.on("weberror", lambda error: faults.append(error.error))
    tabs.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked.url))
    page = tabs.new_page()
    page.on("dialog", lambda warning: warning.accept())
    yield page
    tabs.close()
    assert faults == []


@pytest.fixture(scope="module")
def captioned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captioned")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder), say_colours(patch), Path("in/day 2").mkdir(parents=True)
        film("in/a.mp4", ("red", 1)), film("in/day 2/b.mp4", ("blue", 1), ("lime", 1))
        run("caption in --out out --scenes --format srt"), run("review out")
    return folder


@pytest.fixture
def folder(captioned, workplace, monkeypatch):
    shutil.copytree(captioned, ".", dirs_exist_ok=True), CaptionFolder("out")
    say_colours(monkeypatch)


def run(words):
    assert main(words.split()) == 0


def visit(page, folder="out"):
    page.goto(Path(folder, "review.html").absolute().as_uri())
    return page


def show(page, *reviewed):
    Path("review.html").write_text("".join(page_parts(reviewed, Path(), {})), encoding="utf-8")
    visit(page, ".")


def reviewed(video, *segments, **extra):
    video, extras = Path(video), [extra] * len(segments)
    content = content_hash(video) if video.exists() else "0" * 16
    return Reviewed(video, video.name, content, segments, stills_of(video, segments), extras)


def captions(page):
    return page.locator(".caption").all_text_contents()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def correct(page, place, text):
    page.locator(".caption").nth(place).fill(text)
    press(page, "Escape")


def download(page, target="out/captions.csv"):
    with page.expect_download() as downloaded:
        page.click("#save")
    downloaded.value.save_as(target)
    return rows(target)


def pick(page, folder):
    def read(name):
        file = Path(folder, name)
        file.exists() or file.touch()
        return file.read_text(), file.stat().st_mtime_ns // 10**6

    page.expose_function("readFile", read)
    page.expose_function("writeFile", lambda name, text: Path(folder, name).write_text(text))
    page.add_init_script(PICKER)
    return Path(folder, "captions.csv")


def save(page):
    page.evaluate("save()")
    return page.inner_text("#message")


def rows(table):
    with Path(table).open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def trained_on(table, capfd):
    capfd.readouterr()
    main(["check", table, "--videos", "in", "--json"])
    checked = json.loads(capfd.readouterr().out)
    assert all("split" in problem for problem in checked["problems"])  # There are so few clips.
    return [(c["video"], c["start"], c["end"], *c["captions"]) for c in checked["clips"]]


def test_a_correction_moves_with_its_folder_into_the_page_the_subtitles_and_the_export(
    page, folder, capfd
):
    press(visit(page), "Enter e Control+a")
    page.keyboard.insert_text(MARKUP)
    press(page, "Enter x")
    Path("moved").mkdir(), Path("out").rename("moved/it"), run("review moved/it")
    assert captions(visit(page, "moved/it")) == [RED, MARKUP, ""]  # Though it was never saved.
    download(page, "moved/it/captions.csv")
    assert f"Move it to {Path.cwd()}/moved/it/captions.csv" in page.inner_text("#message")

    Path("moved/it").rename("again"), run("review again --format txt")
    page.evaluate("localStorage.clear()")
    assert captions(visit(page, "again")) == [RED, MARKUP, ""]
    assert "3 checked (1 corrected, 1 left out) · 0 to go" in page.inner_text("#status")
    subtitles = Path("again/day 2/b.srt").read_text(encoding="utf-8")
    assert '"Zoë", 犬' in subtitles and "ball" not in subtitles
    assert Path("again/day 2/b.txt").read_text(encoding="utf-8") == f"{MARKUP}\n"
    assert page.evaluate("window.ran") is None
    expected = [("a.mp4", None, None, RED), ("day 2/b.mp4", 0, 1, MARKUP)]
    assert trained_on("again/captions.csv", capfd) == expected
    run("export again --to clips")
    exported = map(json.loads, Path("clips/metadata.jsonl").read_bytes().splitlines())
    assert sorted(row["caption"] for row in exported) == [MARKUP, RED]


def test_five_clips_are_played_and_accepted_with_ten_keys(page):
    video = encode("in/a #1%.webm", "-c:v libvpx", frames=125)
    show(page, reviewed(video, *(segment("", n, n + 0.4, "A number.") for n in range(5))))
    for number in range(5):
        press(page, "Space")
        player = page.locator(".current video")
        player.evaluate("v => v.paused || new Promise(go => v.onpause = go)")
        assert player.evaluate("v => v.played.start(0)") == pytest.approx(number, abs=0.1)
        assert player.is_visible()
        press(page, "Enter")
    assert "5 checked" in page.inner_text("#status")


def test_saving_in_place_keeps_a_spreadsheets_edits_columns_and_stray_rows(page, folder):
    table = pick(page, "out")
    correct(visit(page), 0, "From the page.")
    table.write_text("video;start;end;caption;note\nb;1,0;2;From a sheet.;keep\nlost.mp4;;;Stray.")
    press(page, "s")
    page.get_by_text("Saved in").wait_for()
    saved = [(row["caption"], row["note"]) for row in rows(table)]
    assert saved == [("Stray.", ""), ("From the page.", ""), (BLUE, ""), ("From a sheet.", "keep")]
    assert "unsaved" not in page.inner_text("#status")

    table.write_text(table.read_text().replace("From the page.", "Then a sheet."))
    run("review out")
    assert captions(visit(page)) == ["Then a sheet.", BLUE, "From a sheet."]
    assert 'no video "lost.mp4"' in page.text_content("#unused")
    table.write_text('video,caption\na.mp4,"Broken')
    press(page, "s")
    page.get_by_text("Not saved. captions.csv, row 2").wait_for()
    assert table.read_text().endswith("Broken")


def test_saving_in_place_undoes_no_change_to_the_file_and_keeps_a_rival_caption(page, folder):
    table, header = pick(page, "out"), "video,start,end,caption,note\n"
    table.write_text(f"{header}a.mp4,,,One.\nb.mp4,0,1,Deleted.\ntypo.mp4,,,Stray.")
    run("review out")
    correct(visit(page), 0, "Two."), save(page), correct(page, 2, "Mine.")
    table.write_text(f"{header}a.mp4,,,One.\nb.mp4,1,2,Theirs.,later")
    assert "also changed 1 caption" in save(page)
    saved = [(row["caption"], row["note"], row["replaced"]) for row in rows(table)]
    assert saved == [("One.", "", ""), (BLUE, "", ""), ("Mine.", "later", "Theirs.")]
    assert captions(visit(page)) == ["One.", BLUE, "Mine."]

    table.unlink(), save(page)
    assert [row["caption"] for row in rows(table)][-3:] == ["One.", BLUE, "Mine."]


def test_saved_edits_that_a_stale_spreadsheet_saved_over_can_be_restored(page, folder):
    table = pick(page, "out")
    press(visit(page), "x"), correct(page, 1, "Mine."), save(page)
    table.write_text("video,start,end,caption\nb.mp4,1,2,Theirs.\nb.mp4,0,0.1,")
    save(page)
    assert captions(page) == [RED, BLUE, "Theirs."]
    assert "lacks 2 edits" in page.inner_text("#lost")
    run("review out")
    visit(page).click("#restore")
    assert captions(page) == ["", "Mine.", "Theirs."] and "2 unsaved" in page.inner_text("#status")

    save(page), table.write_text("video,caption"), run("review out")
    visit(page).click("#forget")
    assert visit(page).is_hidden("#lost") and captions(page) == [RED, BLUE, GREEN]


def test_another_caption_folder_is_not_saved_into(page, folder):
    shutil.copytree("out", "other/out"), os.utime("other/out/review.html", (0, 0))
    table = pick(page, "other/out")
    press(visit(page), "x")
    assert "another folder" in save(page) and not table.exists()


def test_the_page_reads_a_table_as_python_does_or_refuses_it_too(page, folder):
    tables = [
        'Title\nFile;Start (s);End;Caption;;#\n"a.mp4";1,125;0:02,5; "x ""y""";k;\'=1\n;;;',
        "video,caption,caption 2,description\na,x,y z,u v\nvideo,caption,caption 2,description",
        *(f"video,{times},caption\na.mp4,1,2," for times in ("strat,end", "start (ms),end (ms)")),
        *(f"video,start,end,caption,hash\n{row}" for row in ("a,2,1,", "a,,,#REF!", "a,,,x,1e15")),
        "video,caption,note,note\na,x,y,z",
    ]
    read = """(text) => readTable(new File([text], "")).then((rows) => rows.map((row) =>
      [row.video, row.start, row.end, row.caption, row.others]), () => null)"""
    expected = [
        [["a.mp4", 1.125, 2.5, 'x "y"', {"column 5": "k", "#": "=1"}]],
        [["a", None, None, "x", {"caption 2": "y z", "description": "u v"}]],
    ]
    visit(page)
    assert [page.evaluate(read, text) for text in tables] == expected + [None] * 6
    for text, own in zip_longest(tables, expected):
        Path("table.csv").write_text(text)
        with nullcontext() if own else pytest.raises(VidgraphError, match=r"table\.csv, row"):
            found = read_corrections(Path("table.csv"))
            assert [[r.video, r.start, r.end, r.caption, dict(r.others)] for r in found] == own


def test_tabs_share_edits_and_warn_before_unsaved_ones_are_left(page, folder):
    visit(page)
    other = visit(page.context.new_page())
    correct(page, 0, "One.")
    other.get_by_text("One.").wait_for()
    correct(other, 1, "Two.")
    with other.expect_event("dialog") as warning:
        other.close(run_before_unload=True)
    assert warning.value.type == "beforeunload"
    warning.value.accept()
    assert [row["caption"] for row in download(page)] == ["One.", "Two.", GREEN]
    assert page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_a_saved_table_is_loaded_and_that_can_be_undone_and_redone(page, folder):
    correct(visit(page), 2, MARKUP)
    download(page, "elsewhere.csv")
    page.evaluate("localStorage.clear()")
    visit(page).set_input_files("#table", "elsewhere.csv")
    page.get_by_text("Loaded elsewhere.csv: 1 change.").wait_for()
    for keys, expected in (("", MARKUP), ("u", GREEN), ("r", MARKUP)):
        press(page, keys)
        assert captions(page)[2] == expected
    Path("sheet.csv").write_text("video,start,end,caption\nb,0,1,Kept.\nb,0,2,\nb,1,2,Theirs.")
    page.set_input_files("#table", "sheet.csv")
    page.get_by_text("Loaded sheet.csv").wait_for()
    saved = [(row["caption"], row["replaced"]) for row in download(page)[-2:]]
    assert saved == [("Kept.", ""), (f"'{MARKUP}", "Theirs.")]


def test_a_correction_outlives_a_new_draft_but_passes_to_no_replaced_video(page, folder):
    correct(visit(page), 0, "Of the old video."), correct(page, 1, "Mine.")
    film("in/a.mp4", ("blue", 1))
    run("caption in --out out --scenes --prompt grass")
    expected = ["A blue ball lies on grass.", "Mine.", "A green ball lies on grass."]
    assert captions(visit(page)) == expected
    assert "Of the old video." in page.text_content("#unused")
    assert [row["caption"] for row in download(page)] == ["Of the old video.", *expected]
    assert [one.caption for video in CaptionFolder("out") for one in video.segments] == expected


def test_corrections_that_version_0_2_left_in_the_browser_are_found_once(page, folder):
    Path("out/captions.csv").write_text(
        f"video,start,end,caption\na.mp4,,,Older.\nb.mp4,1,2,{GREEN}"
    )
    run("review out")
    visit(page).evaluate("""() => {
      const key = (...rest) => JSON.stringify([...rest, undefined]) + 1;
      localStorage.setItem(key("/old/out/review.html", "./../in/a.mp4", 0, 1), "Mine.");
      localStorage.setItem(key(location.pathname, "./../in/day%202/b.mp4", 0, 1), "");
      localStorage.setItem(key(location.pathname, "./../in/day%202/b.mp4", 0, 2), "Cut anew.");
    }""")
    assert captions(visit(page)) == ["Mine.", "", GREEN]
    assert "Cut anew." in page.text_content("#unused")
    assert download(page, "saved.csv")[1]["replaced"] == "Older."
    page.get_by_text("Revert").first.click()
    assert captions(visit(page))[0] == RED


def test_a_correction_stays_with_its_typed_caption_and_the_split_is_saved(page, capfd):
    video, extra = film("in/a.mp4", ("red", 1)), {"typed": True, "split": "val"}
    wrong, good = (segment("a", 0, 1, text) for text in ("wrong", "good"))
    show(page, reviewed(video, wrong, good, **extra))
    correct(page, 0, "")
    assert captions(visit(page, ".")) == ["", "good"]
    show(page, reviewed(video, good, **extra))
    assert download(page, "captions.csv")[-1]["split"] == "val"
    assert trained_on("captions.csv", capfd) == [("a.mp4", None, None, "good")]


def test_users_text_stays_text_on_the_page_and_in_a_spreadsheet(page, capfd):
    video = film("in/=<img src=x onerror=ran=1> #1%.mp4", ("red", 2))
    texts = [MARKUP, "'-1 is how it starts"]
    show(page, reviewed(video, *(segment("", n, n + 1, text) for n, text in enumerate(texts))))
    assert captions(page) == texts and page.evaluate("window.ran") is None
    cells = [cell for row in download(page, "captions.csv") for cell in row.values()]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert [clip[3] for clip in trained_on("captions.csv", capfd)] == texts


def test_a_box_is_shown_by_pointer_key_and_tap_and_only_near_its_frame(page):
    dog = tracked("dog", 4, [(0.1, (1, 2, 31, 22))])
    said = segment("", 0, 1, "🙂 A hotdog and a dog", (dog,), ())
    show(page, reviewed(film("in/a.mp4", ("red", 1)), said))
    boxes = page.locator("rect")
    page.hover(".object")
    sides = [boxes.get_attribute(side) for side in ("x", "y", "width", "height")]
    assert sides == ["1", "2", "30", "20"]
    assert page.evaluate("document.querySelector('.object').previousSibling.data")[-3:] == " a "
    page.hover("h1")
    assert boxes.count() == 0
    page.click(".tags button")
    assert boxes.count() == 1
    press(page, "Space")
    boxes.wait_for(state="detached")
    press(page, "Space b b")
    assert boxes.count() == 1


def test_a_video_that_the_browser_cannot_play_shows_its_frames_or_says_why_not(page):
    avi = reviewed(encode("in/a.avi", "-c:v mpeg4", frames=25), segment("", 0, 1, "a"))
    gone = reviewed(film("in/b.mp4", ("red", 1)), segment("", 0, 1, "b"))
    gone.video.unlink()
    show(page, avi, gone)
    press(page, "Space")
    page.locator(f'img[src="{avi.stills.strips[0][-1][1]}"]').wait_for()
    assert len({picture for _, picture in avi.stills.strips[0]}) == 3
    press(page, "j Space")
    page.get_by_text("The video has moved").wait_for()


def test_search_filters_and_order_choose_the_cards_which_show_what_was_measured(page):
    said = [
        replace(segment("", 0, 1, "A woman slices bread"), match=0.2, camera="pan left"),
        replace(segment("", 1, 2, "A man and a dog"), match=0.1, flags=("frozen",)),
        segment("", 2, 3, "Two men, a unicorn", (), ("a unicorn",)),
        replace(segment("", 3, 4, "A cat"), match=0.01, flags=("doubtful",)),
    ]
    show(page, reviewed(film("in/a.mp4", ("red", 4)), *said))

    def shown():
        return [int(text[-6]) for text in page.locator("article .about").all_text_contents()]

    tags = ["camera: pan left", "match 0.200", "frozen", "match 0.100", "doubtful", "match 0.010"]
    assert page.locator(".tags span").all_text_contents() == tags
    searches = {"man": [2, 3], "DOGS": [2], "cats or slicing": [1, 4], "man dog": [2], "a.mp": []}
    for query, expected in searches.items():
        page.fill("#search", query)
        assert shown() == (expected or [1, 2, 3, 4])
    page.check("#doubts-first")
    assert shown() == [4, 3, 2, 1]
    press(page, "Enter x"), correct(page, 2, "Mine")
    press(page, "k n")
    assert page.inner_text("article:focus .caption") == "A woman slices bread"
    filters = {"Unchecked": [1], "Corrected": [2], "Left out": [3], "Flagged": [2]}
    for name, expected in filters.items():
        page.select_option("#filter", name)
        assert shown() == expected


def test_of_5000_clips_a_page_is_drawn_and_the_place_is_kept_in_view_at_any_width(page):
    one = reviewed(film("in/a.mp4", ("red", 1)), segment("", 0, 1, ""))
    own = {f"{n:016}": [segment("", 0, 1, f"no{n}x" * 20)] for n in range(5000)}
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, *(replace(one, name=n, content=n, segments=said) for n, said in own.items()))
    page.click("#later")
    press(page, "j j j j j k k")
    for _ in range(2):
        assert len(captions(page)) == 48 and "no51x" in page.inner_text("article:focus")
        card, header = (page.locator(part).bounding_box() for part in (".current", "header"))
        assert header["height"] <= card["y"] <= 700 - card["height"]
        page.reload()
    page.fill("#search", "no4999x")
    assert len(captions(page)) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_moments_keep_their_order_and_lead_to_their_clip_on_the_folders_page(page, folder):
    Path("out/captions.csv").write_text("video,start,end,caption\nb.mp4,1,2,Mine.")
    run("review out")
    a, b = Path("in/a.mp4"), Path("in/day 2/b.mp4")
    hits = [Moment(b, 1.2, 1.8, MARKUP, 0.3), Moment(a, 0, 1, MARKUP, 0.2), Moment(b, 0, 1, "", 0)]
    with DecoderProcess() as decoder:
        text = moments_page(hits, Path(), CaptionFolder("out"), decoder)
    Path("review.html").write_text(text, encoding="utf-8")
    press(visit(page, "."), "x")
    assert captions(page) == ["Mine.", RED, BLUE] and page.inner_text("h2") == MARKUP
    assert "score 0.300" in page.inner_text(".current") and page.is_hidden("#save")
    page.get_by_role("link", name="Correct").first.click()
    page.wait_for_url("**/out/review.html")
    assert page.inner_text(".current .caption") == "Mine."
