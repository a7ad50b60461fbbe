import random
from dataclasses import replace

import pytest

from tests.metrics.conftest import without_paraphrases  # noqa: F401
from tests.report.made_up_run import VARIANTS, dlsg, make_run, shapes
from tests.report.pages import MARKUP
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.metrics.scores import RunScores
from vidgraph.report.page import write_page


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    return shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="session")
def whole_run(tmp_path_factory, small_corpus):
    """Both papers, three seeds. Tests must leave its files as they are."""
    return make_run(tmp_path_factory.mktemp("results"), small_corpus)


@pytest.fixture(scope="session")
def run(small_corpus, tmp_path_factory):
    """The last test clip has markup for its name and its caption, and so has one variant."""
    results = tmp_path_factory.mktemp("page")
    *clips, last = small_corpus.clips
    last = replace(last, id=MARKUP, captions=(Caption(MARKUP),))
    left_out = {"caf\udce9": "not UTF-8", f"gone {MARKUP}": MARKUP}
    corpus = replace(small_corpus, clips=(*clips, last), left_out=left_out, source=MARKUP)
    variants = {name: VARIANTS[name] for name in ("lsg", "d-lsg", "knn-hast")}
    run = make_run(results, corpus, variants | {MARKUP: dlsg()}, seeds=2)
    (results / "benchmarks" / "train" / "shapes").mkdir(parents=True)
    for job, text in enumerate(["s\tmax_rss\n50\t812.3\n", "s\tmax_rss\n45\tNA\n", ""]):
        (results / "benchmarks" / "train" / "shapes" / f"{job}.tsv").write_text(text)
    write_page(
        [run],
        {"data": {"captions": MARKUP}},
        results / "benchmarks",
        results / "report.html",
        MARKUP,
    )
    return run


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab, run):
    """Fails the test if the page raises an error or asks for any other file."""
    address = (run.scores.parents[1] / "report.html").as_uri()
    faults = []

    def on_error(error):
        faults.append(error)

    def on_request(request):
        if request.url.partition("#")[0] != address and not request.url.startswith("data:"):
            faults.append(request.url)

    tab.on("pageerror", on_error)
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.goto("about:blank")
    tab.on("request", on_request)
    tab.goto(address)
    yield tab
    tab.mouse.move(0, 0)
    tab.remove_listener("pageerror", on_error)
    tab.remove_listener("request", on_request)
    assert faults == []


@pytest.fixture(scope="session")
def large_run(tmp_path_factory):
    """24 variants of 22 models, with unrelated scores on 400 test clips. Half have tied zeros."""
    splits = ["train", "val", "val", *["test"] * 400]
    clips = (Clip(f"c{n}", f"c{n}", s, (Caption(f"a dog {n % 3}"),)) for n, s in enumerate(splits))
    variants = {f"v{n}": dlsg(latent_aggregation=False, visual_words=n % 22 + 1) for n in range(24)}
    run = make_run(tmp_path_factory.mktemp("large"), Corpus(tuple(clips), ""), variants, seeds=1)
    stored = RunScores.load(run.scores)
    for name, cider in stored.example_cider["test"].items():
        model = run.variants[name].trained_as
        chance, least = random.Random(model), -10 * (int(model[1:]) % 2)
        cider.update({clip: max(chance.uniform(least, 300), 0) for clip in cider})
    stored.save(run.scores)
    return run
