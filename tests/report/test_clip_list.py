"""The page's list of clips, in headless Chromium: its order, its search and its links."""

from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.report.made_up_run import make_run
from tests.report.pages import MARKUP, listed, open_name, opened
from vidgraph.metrics.scores import RunScores
from vidgraph.predictions import example_clips, load_predictions, save_predictions
from vidgraph.report import page_clips

pytestmark = pytest.mark.slow


def test_clips_sort_by_the_chosen_variants_score(page, run):
    cider = RunScores.load(run.scores).example_cider["test"]
    page.select_option("#variant", "d-lsg")
    page.select_option("#order", "best")
    assert listed(page) == sorted(cider["d-lsg"], key=cider["d-lsg"].get, reverse=True)
    page.select_option("#variant", "knn-hast")
    page.select_option("#order", "worst")
    assert listed(page) == sorted(cider["knn-hast"], key=cider["knn-hast"].get)


def test_search_finds_captions_and_names_whatever_their_case_or_accents(page, small_corpus):
    page.select_option("#sample", "shapes, validation split")
    clips = small_corpus.split("val")
    words = clips[0].captions[0].text.split()[1:3]  # A colour and a shape.
    expected = {clip.id for clip in clips if set(words) <= set(clip.captions[0].text.split())}
    assert len(expected) < len(clips)
    page.fill("#search", " ".join(words).upper())
    assert set(listed(page)) == expected
    page.fill("#search", "no such words")
    assert listed(page) == []
    assert page.locator("#clip").is_hidden()
    page.select_option("#sample", "shapes, test split")
    page.fill("#search", "zoe")
    assert listed(page) == [MARKUP]


def test_search_marks_its_match_and_ignores_other_variants(browser, small_corpus, tmp_path):
    run = make_run(tmp_path, small_corpus, ["lsg", "d-lsg"], seeds=1, imported=True)
    said, clip = load_predictions(path := run.predictions["lsg"]["test"]), small_corpus.clips[-1]
    save_predictions(path, said | {clip.id: replace(said[clip.id], caption="😀 A Zébra naps")})
    page = opened(browser, [run], tmp_path)
    page.fill("#search", "ZEBRA")
    assert page.input_value("#variant") == "d-lsg" and listed(page) == []
    page.select_option("#variant", "lsg")
    assert listed(page) == [clip.id]
    assert page.locator("mark").all_text_contents() == ["Zébra"] * 2
    page.fill("#search", word := clip.captions[-1].text.split()[1])
    assert word in page.locator(".references mark").all_text_contents()


def shown(page):
    """The controls, which must agree with the open clip."""
    chosen = [page.input_value(f"#{name}") for name in ("sample", "variant", "order")]
    assert page.text_content(".captions .chosen th") == chosen[1]
    assert parse_qs(urlsplit(page.evaluate("history.state")).fragment)["clip"] == [open_name(page)]
    assert page.text_content("[aria-selected=true] .name") == page.text_content("#clip h3 a")
    return *chosen, page.text_content("#clip h3 a")


def test_a_clip_has_a_link_that_reload_and_back_keep(browser, small_corpus, tmp_path):
    runs = [
        make_run(tmp_path, small_corpus, ["lsg", "d-lsg"], name, seeds, imported=True)
        for name, seeds in (("first", 3), ("second", 2))
    ]
    page = opened(browser, runs, tmp_path)
    assert page.locator(".verdict").count() == page.locator("#ranking table").count() == 2
    steps = [shown(page)]
    for act in (
        lambda: page.select_option("#sample", "second, validation split"),
        lambda: page.select_option("#order", "worst"),
        lambda: page.select_option("#variant", "lsg"),
        lambda: page.locator("#clip-list [role=option]").nth(3).click(),
        lambda: page.click("nav a[href='#training']"),
    ):
        act()
        steps.append(shown(page))
    assert steps[4] == steps[5] and len(set(steps)) == 5
    link = page.locator("#clip h3 a").evaluate("link => link.href")
    page.reload()
    page.goto("about:blank")
    for step in reversed(steps):
        page.go_back()
        assert shown(page) == step
    page = browser.new_page()
    page.goto(link)
    assert shown(page) == steps[-1] and page.evaluate("scrollY") > 0
    page.fill("#search", next(name for name in listed(page) if name != steps[-1][3]))
    page.fill("#search", "")
    assert shown(page) == steps[-1]
    page.goto(link.replace("clip=", "clip=gone"))
    assert "clip is not in this report" in page.inner_text("#found")


def test_the_address_names_the_clip_that_a_search_shows(page):
    def addressed():
        return parse_qs(urlsplit(page.evaluate("location.href")).fragment).get("clip")

    first, other = listed(page)[0], listed(page)[2]
    page.fill("#search", other)
    assert addressed() == [open_name(page)] == [other]
    page.fill("#search", "no such words")
    assert addressed() is None
    page.fill("#search", "")
    assert addressed() == [open_name(page)] == [first]


def is_in_view(page, selector):
    """Wholly on the screen, and not under the bar of sections."""
    box, bar = page.locator(selector).first.bounding_box(), page.locator("nav").bounding_box()
    return bar["y"] + bar["height"] <= box["y"] <= page.viewport_size["height"] - box["height"]


def test_the_verdicts_links_open_their_clips_with_frames_in_view_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 640})
    links = page.locator(".verdict li a").all()
    assert len(links) == 3
    for link in (*links, links[-1]):
        link.click()
        assert open_name(page) == link.text_content() and is_in_view(page, ".frames")
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert is_in_view(page, ".frames")
    page.click("nav a[href='#clips']")
    page.locator("[role=option]").nth(1).click()
    assert is_in_view(page, ".frames")


def sorted_lists(page):
    """By variant and order: each row's clip and rank, with None for the note between rows."""
    return page.evaluate(
        """() => {
            const pick = (id, value) => {
                const select = document.getElementById(id);
                select.value = value;
                select.dispatchEvent(new Event("input"));
            };
            const row = (node) => node.matches(".gap")
                ? null : [".name", ".rank"].map((part) => node.querySelector(part).textContent);
            const names = [...document.querySelectorAll("#variant option")].map((o) => o.value);
            return ["worst", "best"].flatMap((order) => (pick("order", order), names.map((name) => {
                pick("variant", name);
                return [name, order, [...document.getElementById("clip-list").children].map(row)];
            })));
        }"""
    )


@pytest.mark.parametrize(
    ("budget", "least"), [(None, {"worst": 5, "best": 1}), (20, {"worst": 0, "best": 0})]
)
def test_the_order_is_that_of_all_clips_down_to_the_mark(
    browser, large_run, tmp_path, monkeypatch, budget, least
):
    if budget:
        monkeypatch.setattr(page_clips, "MAX_EXTREME_CLIPS", budget)
    page, clips = opened(browser, [large_run], tmp_path), large_run.corpus.split("test")
    assert listed(page)[:48] == [clip.id for clip in example_clips(clips)]
    assert len(listed(page)) <= 48 + 3 + page_clips.MAX_EXTREME_CLIPS // 2  # 3 are the verdict's.
    lists, stored = sorted_lists(page), RunScores.load(large_run.scores).example_cider["test"]
    assert len(lists) == 2 * 24
    for variant, order, rows in lists:
        scores = {c: cider if order == "worst" else -cider for c, cider in stored[variant].items()}
        truth, mark = sorted(scores.values()), rows.index(None)
        del rows[mark]
        shown = [scores[clip] for clip, _ in rows]
        assert mark >= least[order] and shown == sorted(shown)
        assert shown[:mark] == truth[:mark] and shown[mark] != truth[mark]
        for (_, rank), score in zip(rows, shown, strict=True):
            assert rank == f"{'tied ' if truth.count(score) > 1 else ''}#{truth.index(score) + 1}"


def test_a_change_of_variant_starts_a_sorted_list_at_its_top(browser, large_run, tmp_path):
    page = opened(browser, [large_run], tmp_path)
    page.locator("[role=option]").nth(30).click()
    chosen = open_name(page)
    page.select_option("#variant", "v2")
    assert open_name(page) == chosen  # This order is every variant's.
    page.select_option("#order", "worst")
    page.focus("[aria-selected=true]")
    for _ in range(20):  # Across the mark.
        page.keyboard.press("ArrowDown")
    assert open_name(page) == listed(page)[20]
    page.select_option("#variant", "v4")
    assert open_name(page) == listed(page)[0]
    assert page.locator("#clip-list").evaluate("list => list.scrollTop") == 0


def test_scores_stored_for_some_clips_only_claim_no_rank(browser, large_run, tmp_path):
    """Earlier releases kept the CIDEr of the sample and of a few more clips."""
    stored = RunScores.load(large_run.scores)
    kept = [clip.id for clip in example_clips(large_run.corpus.split("test"))]
    cider = {v: {c: own[c] for c in kept} for v, own in stored.example_cider["test"].items()}
    replace(stored, example_cider={"test": cider}).save(tmp_path / "scores.json")
    page = opened(browser, [replace(large_run, scores=tmp_path / "scores.json")], tmp_path)
    page.select_option("#variant", "v2")
    page.select_option("#order", "worst")
    assert listed(page)[:48] == sorted(kept, key=cider["v2"].get)
    assert page.locator(".rank").count() == 0
    assert "this report’s clips only" in page.inner_text("#clip-list > :first-child")
