"""The page, in headless Chromium."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import yaml

from tests.report.made_up_run import SIZE, dlsg, hast, make_run, track_of
from tests.report.pages import MARKUP, listed, open_name, opened
from vidgraph.features.extractors import EXTRACTORS
from vidgraph.models.card import History
from vidgraph.predictions import load_predictions, save_predictions
from vidgraph.report.page import write_page
from vidgraph.report.provenance import origin_of
from vidgraph.weights.network_folder import NetworkRecord

pytestmark = pytest.mark.slow


def open_clip(page, corpus):
    clip = corpus.split("test")[0]
    page.fill("#search", clip.id)
    return clip


def boxes_shown(page):
    """In the video's pixels, as laid out on the screen."""
    shares = page.evaluate(
        """() => [...document.querySelectorAll(".box")].map((node) => {
            const box = node.getBoundingClientRect(), on = node.parentNode.getBoundingClientRect();
            const x = (at) => (at - on.left) / on.width, y = (at) => (at - on.top) / on.height;
            return [x(box.left), y(box.top), x(box.right), y(box.bottom)];
        })"""
    )
    return np.reshape(shares, (-1, 4)) * np.tile(SIZE, 2)


def test_pointing_at_a_word_shows_its_box_in_every_frame(page, small_corpus):
    clip = open_clip(page, small_corpus)
    assert len(boxes_shown(page)) == 0
    words = page.locator(".captions .word").all()
    assert len(words) == 2
    for word in words:
        word.hover()
        np.testing.assert_allclose(boxes_shown(page), track_of(clip, word.inner_text()), atol=0.5)


def test_a_references_word_shows_the_true_box_on_its_one_frame(page, small_corpus):
    box = open_clip(page, small_corpus).captions[0].boxes[0]
    page.locator(".references .word").first.hover()
    np.testing.assert_allclose(boxes_shown(page), [box.xyxy], atol=0.5)
    assert page.locator(".frame").nth(box.frame).locator(".box").count() == 1


def test_the_keyboard_alone_opens_a_clip_and_shows_a_box(page):
    names = listed(page)
    wanted = next(place for place in (1, 2) if names[place] != MARKUP)
    page.focus("#order")
    for key in ["Tab"] + ["ArrowDown"] * wanted + ["Tab", "Tab"]:
        page.keyboard.press(key)
    assert page.inner_text("#clip h3") == names[wanted]
    assert len(boxes_shown(page)) == 1


def test_markup_in_captions_and_names_stays_text(page):
    page.fill("#search", "<script>")
    assert page.text_content(".references") == MARKUP
    assert page.locator(".captions .said").all_text_contents() == [MARKUP] * 4
    for place in (
        "header",
        "#made",
        ".verdict h3",
        ".verdict ul",
        "#ranking",
        "#dlsg-table2",
        "#clip h3",
        ".captions tbody",
        "#left-out",
    ):
        assert MARKUP in page.text_content(place)
    assert "<script>" in page.text_content("#settings")
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 2


def test_the_graph_shows_a_regions_edges_before_and_after(page, run, small_corpus):
    clip = open_clip(page, small_corpus)
    insights = load_predictions(run.predictions["knn-hast"]["test"])[clip.id].insights
    page.select_option("#variant", "knn-hast")
    page.select_option(".region-graph select", "3")
    page.locator(".graph [role=button]").nth(1).focus()
    for number, key in enumerate(("initial_graph", "refined_graph")):
        row = np.array(insights[key][2][1])
        row[len(row) // 3 + 1] = 0  # Its own loop.
        graph = page.locator(".graph").nth(number)
        assert graph.locator("path").count() == np.count_nonzero(row)
        name, strongest, *_ = graph.locator("text").all_text_contents()
        assert name == insights["regions"]["names"][2][1]
        assert float(strongest) == pytest.approx(row.max(), abs=0.008)


def test_a_visual_word_points_to_the_frame_it_draws_on_most(page, run, small_corpus):
    clip = open_clip(page, small_corpus)
    insights = load_predictions(run.predictions["d-lsg"]["test"])[clip.id].insights
    page.select_option("#variant", "d-lsg")
    page.locator(".weights > div").nth(2).focus()
    frame = int(np.argmax(insights["object_words"][2]))
    assert "peak" in page.locator(".frame").nth(frame).get_attribute("class")
    cells = page.locator(".weights span")
    colours = cells.evaluate_all("cells => cells.map((c) => getComputedStyle(c).backgroundColor)")
    assert "rgba(0, 0, 0, 0)" not in colours


def test_curves_have_a_line_for_each_seed_of_each_trained_model(page):
    assert page.locator("#curves polyline").count() == 3 * 2 * 2  # The fourth variant equals lsg.
    page.select_option("#loss", "critic")
    assert page.locator("#curves polyline").count() == 3 * 2 + 2


def test_a_model_without_epochs_leaves_the_others_their_curves(browser, small_corpus, tmp_path):
    run = make_run(tmp_path, small_corpus, ["lsg", "d-lsg"], seeds=1, imported=True)
    History([], 0, "cpu").save(run.models["lsg"][0])
    write_page([run], {}, tmp_path / "benchmarks", tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    untrained, trained = page.locator("#curves .card").all()
    assert untrained.inner_text().split() == ["lsg", "It", "needs", "no", "training."]
    assert trained.locator("polyline").count() == 2


def test_an_extractors_spec_says_whether_the_run_trained_it(tmp_path, monkeypatch):
    def origin(extractor):
        return origin_of(NetworkRecord("motion", tmp_path, "", False, {"extractor": extractor}))

    monkeypatch.setitem(EXTRACTORS["motion"], "mine", EXTRACTORS["motion"]["trained"])
    assert origin("mine") == "Trained in this run."
    assert origin("inflated") == "extractor: inflated"


def test_the_page_says_what_made_it(page):
    cells = page.locator("#stages tbody tr > *").all_text_contents()
    assert cells == ["train", "2", "1 min 35 s", "812 MB"]
    recipes = yaml.safe_load(page.text_content("#variants pre"))
    assert recipes["d-lsg"]["critic"]["enabled"]
    assert recipes["lsg"] == {"extends": "d-lsg", "critic": {"enabled": False}}
    assert re.search(r"0123abcd\s+model: resnet18", page.text_content("#weights"))
    assert np.__version__ in page.text_content("#versions")
    assert page.locator("#left-out tbody tr").count() == 2


def test_a_phone_needs_no_sideways_scrolling(page, small_corpus):
    page.set_viewport_size({"width": 360, "height": 700})
    for search in ("<script>", small_corpus.split("test")[0].id):
        page.fill("#search", search)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_phone_shows_whole_intervals_and_readable_graphs(page, small_corpus):
    page.set_viewport_size({"width": 390, "height": 700})
    open_clip(page, small_corpus)
    page.select_option("#variant", "knn-hast")
    edges = "nodes => nodes.map((node) => node.getBoundingClientRect().right)"
    assert max(page.locator(".differences td small, #ranking td small").evaluate_all(edges)) <= 390
    sizes = "nodes => nodes.map((n) => parseFloat(getComputedStyle(n).fontSize) * n.getCTM().a)"
    assert min(page.locator(".graph text").evaluate_all(sizes)) >= 11


def test_the_page_opens_with_the_verdict_the_ranking_and_what_made_it(page, run):
    assert page.locator("main .card").evaluate_all("all => all[1].id") == "ranking"
    assert "on validation is" in page.locator("main .card").first.inner_text()
    assert str(date.today()) in page.inner_text("#made") and "commit" in page.inner_text("#made")


def test_a_training_card_tells_its_greedy_cider_from_the_rankings(page, run):
    history = History.load(run.models["d-lsg"][1])
    kept = history.epochs[history.best_epoch - 1]
    card = page.locator("#curves .card", has_text="d-lsg").inner_text()
    assert f"Seed 1 kept epoch {kept.epoch}: greedy CIDEr {kept.cider:.1f}" in card
    ranked = page.locator("#ranking tr", has_text="d-lsg").locator("td").first.inner_text()
    assert f"In the ranking: {ranked.split()[0]} (beam size 5, mean of 2 seeds)" in card
    assert "greedy" in page.inner_text("#ranking .notes")


@pytest.mark.parametrize("width", [320, 390, 560])
def test_a_phone_shows_every_tab(page, width):
    page.set_viewport_size({"width": width, "height": 640})
    assert page.locator("nav").evaluate("bar => bar.scrollWidth <= bar.clientWidth")


def test_variants_that_share_a_model_are_marked(page):
    assert "4 variants (3 distinct models)" in page.inner_text("header")
    for place in ("#ranking tbody tr", "#dlsg-table2 .measured tbody tr", ".captions tbody tr"):
        [row] = page.locator(place, has=page.locator(".same")).all()
        assert row.locator("th").text_content() == f"{MARKUP}same model as lsg"
    assert f"{MARKUP} (same model as lsg)" in page.locator("#variant option").all_text_contents()
    assert page.locator("#curves .same").all_text_contents() == [f"same model as {MARKUP}"]
    assert f"the same model: {MARKUP} = lsg." in page.text_content("#ranking .notes")
    assert "3 distinct models (4 variants)" in page.text_content(".verdict h3")


def test_a_row_says_on_which_data_set_it_shares_a_model(browser, small_corpus, tmp_path):
    runs = [
        make_run(tmp_path, small_corpus, {"lsg": dlsg(), "mine": mine}, name, 1, imported=True)
        for name, mine in (("first", dlsg()), ("second", dlsg(critic=True)))
    ]
    labels = opened(browser, runs, tmp_path).locator("#dlsg-table2 .same").all_text_contents()
    assert labels == ["same model as lsg on first"]


def test_the_verdict_names_every_model_and_holms_correction_where_it_decides(
    browser, large_run, tmp_path
):
    page = opened(browser, [large_run], tmp_path)
    verdict = page.inner_text(".verdict")
    assert len(set(re.findall(r"\bv\d+", verdict))) == 22
    marked = page.locator("#ranking tbody tr", has=page.locator(".holm"))
    # Its interval is [-32, -7], with p = 0.002. The next one's p is a thousand times smaller.
    assert marked.locator("th").all_text_contents() == ["v21"]
    assert re.search(r"from v21\b[^.]* excludes zero[^.]* Holm's correction", verdict)


def test_the_graph_is_the_chosen_variants_or_the_page_says_why_not(browser, small_corpus, tmp_path):
    variants = {"lsg": dlsg(), **{f"h{p}": hast(neighbours=p) for p in range(1, 5)}}
    run = make_run(tmp_path, small_corpus, variants | {"twin": variants["h2"]}, imported=True)
    clip, unsampled = small_corpus.split("test")[:2]
    for paths in run.predictions.values():
        said = load_predictions(paths["test"])
        said[unsampled.id] = replace(said[unsampled.id], insights={})
        save_predictions(paths["test"], said)
    page = opened(browser, [run], tmp_path)
    page.fill("#search", clip.id)

    def assert_graph_is_of(model):
        insights = load_predictions(run.predictions[model]["test"])[clip.id].insights
        row = np.array(insights["refined_graph"][5][0])
        row[len(row) // 3] = 0  # Its own loop.
        strongest = page.locator(".graph").last.locator("text").nth(1).text_content()
        assert float(strongest) == pytest.approx(row.max(), abs=0.008)

    def why_not(variant, section=".region-graph"):
        page.select_option("#variant", variant)
        return page.inner_text(f"{section} .absent")

    for variant in ("h1", "h2", "twin"):
        page.select_option("#variant", variant)
        assert_graph_is_of(run.variants[variant].trained_as)
    assert why_not("h1", ".visual-words") == "h1 has no visual words."
    assert "3 models only" in why_not("h4")
    assert why_not("lsg") == "lsg has no region graph."
    page.click(".region-graph button:text-is('h3')")
    assert (page.input_value("#variant"), open_name(page)) == ("h3", clip.id)
    assert_graph_is_of("h3")
    page.fill("#search", unsampled.id)
    assert "only for the sampled clips" in why_not("h1")
    assert "only for the sampled clips" in why_not("lsg", ".visual-words")
