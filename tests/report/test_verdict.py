import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.report.made_up_run import make_run
from vidgraph.cli.run import _override
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.metrics.run_scores import score_run
from vidgraph.metrics.scores import CONSTANT, RunScores
from vidgraph.predictions import Prediction, save_predictions
from vidgraph.report.dataset_run import OUTSIDE
from vidgraph.report.ranking import ranking_table
from vidgraph.report.tables import write_table
from vidgraph.report.verdict import as_text, verdict_of
from vidgraph.settings.config import ScoreSettings
from vidgraph.workflow.progress import time_left, time_left_in_words

ENDINGS = ("md", "csv", "tex", "tabular.tex")


def said(
    tmp_path, train, test, variants=("baseline", "lsg", "d-lsg"), alike=1, settings=None, lead=None
):
    splits = ["train"] * train + ["val"] + ["test"] * test
    clips = (Clip(f"c{n}", f"c{n}", s, (Caption("a dog"),) * 10) for n, s in enumerate(splits))
    run = make_run(tmp_path, Corpus(tuple(clips), ""), variants, "own-videos")
    stored = RunScores.load(run.scores)
    variety = {name: replace(own, alike=alike) for name, own in stored.ranking.variety.items()}
    intervals = [
        replace(d, value=-lead)
        if lead is not None and (d.variant, d.against) == (CONSTANT, "d-lsg")
        else d
        for d in stored.ranking.intervals
    ]
    ranking = replace(stored.ranking, variety=variety, intervals=intervals)
    replace(stored, ranking=ranking).save(run.scores)
    return as_text([verdict_of(run, settings or {})], Path("results/report.html"))


def test_a_sound_result_names_the_best_and_how_to_use_it(tmp_path):
    assert said(tmp_path, 200, 50).splitlines() == [
        "own-videos: the best of 3 models on validation is d-lsg, with CIDEr 42.0 "
        "(95% interval 28.0 to 53.0) on 50 test clips.",
        *(f"  c{number}: a dog" for number in (248, 249, 250)),
        "On test it beats baseline.",
        "It is not significantly different from lsg.",
        "baseline: may be no better than the controls, which don't see the clip. "
        "The 95% interval of the difference includes zero.",
        "",
        "Report: results/report.html",
        f"Next: vidgraph caption VIDEO --model {tmp_path}/own-videos/d-lsg/seed0",
    ]


@pytest.mark.parametrize(
    ("case", "warning"),
    [
        ({"train": 199}, "too small for d-lsg"),
        ({"lead": 0}, "d-lsg: no better than the controls"),
        ({"alike": 25}, "d-lsg: nearly the same caption for every clip, such as “a thing moves”"),
    ],
)
def test_a_doubtful_result_is_sent_to_finetune(tmp_path, case, warning):
    text = said(tmp_path, **{"train": 200, "test": 50} | case)
    [line] = (line for line in text.splitlines() if line.startswith("Warning"))
    assert warning in line and text.endswith("Next: vidgraph run --config preset=finetune\n")


def test_too_few_test_clips_are_said_to_be(tmp_path):
    assert "Warning: There are too few test videos (49)" in said(tmp_path, 200, 49)


def scored(tmp_path, said, val):
    """Really scores two models on 3 test clips. `said` has the splits in which each is right."""
    splits = ["train"] * 12 + ["val"] * val + ["test"] * 3
    texts = [f"the w{n} is near x{n} and y{n}" for n in range(len(splits))]
    clips = [Clip(f"c{n}", f"c{n}", s, (Caption(texts[n]),)) for n, s in enumerate(splits)]
    corpus = Corpus(tuple(clips), "")
    run = make_run(tmp_path, corpus, list(said), "own", seeds=1)
    paths = {(name, 0, s): path for name in said for s, path in run.predictions[name].items()}
    for (name, _, split), path in paths.items():
        right = split in said[name]
        captions = {c.id: c.captions[0].text if right else "no idea" for c in corpus.split(split)}
        save_predictions(path, {id_: Prediction(text, [], []) for id_, text in captions.items()})
    score_run(corpus, paths, {}, ScoreSettings(resamples=20)).save(run.scores)
    variants = {name: replace(own, pretrained=True) for name, own in run.variants.items()}
    return replace(run, variants=variants)


@pytest.mark.parametrize("listed", [("baseline", "lsg"), ("lsg", "baseline")])
@pytest.mark.parametrize(
    ("val", "why"), [(1, "too few clips for a validation CIDEr"), (3, "tie with CIDEr 0.0")]
)
def test_no_model_is_recommended_for_being_listed_first(
    tmp_path, without_paraphrases, listed, val, why
):
    run = scored(tmp_path, {name: ["test"] * (name == "lsg") for name in listed}, val)
    verdict, table = verdict_of(run, {}), ranking_table([run])
    assert "no model is recommended" in verdict.headline and why in verdict.headline
    assert (verdict.command, verdict.examples) == ("", {})
    assert "lsg 1000.0, baseline 0.0" in verdict.findings[0] and "add videos" in verdict.findings[1]
    assert any(note.startswith(f"own: no winner: {', '.join(listed)}") for note in table.notes)


@pytest.mark.parametrize("listed", [("baseline", "lsg"), ("lsg", "baseline")])
def test_validation_alone_picks_the_model(tmp_path, without_paraphrases, listed):
    said = {"lsg": ["val"], "baseline": ["test"]}
    verdict = verdict_of(scored(tmp_path, {name: said[name] for name in listed}, 3), {})
    assert "on validation is lsg" in verdict.headline and verdict.command.endswith("lsg/seed0")


def test_of_tied_models_that_write_the_same_captions_either_will_do(tmp_path, without_paraphrases):
    said = {"lsg": ["val"], "d-lsg": ["val"], "baseline": ["test"]}
    verdict = verdict_of(scored(tmp_path, said, 3), {})
    assert "on validation is lsg" in verdict.headline and verdict.command.endswith("/lsg/seed0")
    assert verdict.findings[0].endswith("same captions on validation and test as d-lsg.")


def test_another_systems_lead_picks_none_of_our_tied_models(tmp_path, without_paraphrases):
    run = scored(tmp_path, {"baseline": [], "lsg": ["test"], "d-lsg": ["val"]}, 3)
    run.variants["d-lsg"] = replace(run.variants["d-lsg"], paper=OUTSIDE)
    verdict = verdict_of(run, {})
    assert "on validation is d-lsg" in verdict.headline and not verdict.command


def test_copies_across_a_users_splits_are_named_in_the_verdict_and_the_tables(tmp_path):
    splits = {"a": "train", "b": "train", "a (1)": "test", "c": "val", "d": "test", "d2": "test"}
    clips = tuple(Clip(name, name, split, (Caption("a dog"),)) for name, split in splits.items())
    copies = {"a": "1", "a (1)": "1", "d": "2", "d2": "2"}
    run = make_run(tmp_path, Corpus(clips, "", copies=copies), ["lsg", "d-lsg"], "own")
    text = as_text([verdict_of(run, {})], Path("report.html"))
    leak = 'videos (1) are copies of videos in another split, as "a (1)" (test) is of "a" (train)'
    assert text.startswith("own (copies across splits)") and leak in text
    assert "too few test videos (2)" in text
    for name in ("ranking", "dlsg-table2"):
        write_table(name, [run], [tmp_path / f"{name}.{end}" for end in ENDINGS])
        assert leak in (tmp_path / f"{name}.md").read_text()


def test_the_next_command_keeps_the_data(tmp_path, monkeypatch):
    from snakemake.cli import parse_config

    from vidgraph.project.load import load_project

    data = {"captions": "Zoë's $list: 1.csv", "videos": "videos", "allow_subset": True}
    words = shlex.split(said(tmp_path, 9, 9, settings={"data": data}).rpartition("Next: ")[2])
    monkeypatch.chdir(tmp_path)
    [dataset] = load_project([], parse_config(map(_override, words[3:]))).datasets.values()
    assert data.items() <= vars(dataset.config.data).items() and "vlm" in dataset.chosen


def test_the_time_left_follows_each_rules_own_pace():
    waiting = [("fit", 0.5, 30), ("fit", 0.5, 0), ("predict", 0.5, 99)]
    assert time_left(waiting, {"fit": [80, 120], "predict": [4]}) == (35 + 50, True)
    assert time_left(waiting, {"predict": [4]}) == (0, False)


def test_a_few_known_seconds_are_not_given_as_the_time_left():
    assert time_left_in_words(20, whole=False) == time_left_in_words(0, whole=True) == ""
    assert time_left_in_words(20, whole=True) == ", about 20 s left"
    assert time_left_in_words(600, whole=False) == ", at least 10 min left"
