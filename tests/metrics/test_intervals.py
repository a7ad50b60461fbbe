import numpy as np
import pytest
from scipy import stats

from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.metrics.intervals import interval, resample
from vidgraph.metrics.measure import Measure, counted, mean_formula
from vidgraph.metrics.ranking import Comparisons, variety
from vidgraph.metrics.scores import Difference, significant

TABLES = 300


def seeds_of(scores, resamples=200):
    """From scores [seed, video], in percent."""
    return [resample(Measure(counted(own / 100), mean_formula), resamples) for own in scores]


def compared(ours, theirs):
    return Difference("a", "b", "test", "corpus", "CIDEr", *interval(ours, theirs))


def test_with_one_seed_it_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).normal(50, 20, (2, 1, 30))
    found, test = (
        interval(seeds_of(ours, 20_000), seeds_of(theirs, 20_000)),
        stats.ttest_rel(*ours, *theirs),
    )
    assert found[1:] == pytest.approx((*test.confidence_interval(), test.pvalue), rel=0.03)


def test_with_equal_videos_it_is_welchs_interval_over_seeds():
    ours, theirs = np.array([40.0, 44, 51]), np.array([30.0, 31, 33, 29])
    found = interval(*(seeds_of(np.tile(own[:, None], 9)) for own in (ours, theirs)))
    test = stats.ttest_ind(ours, theirs, equal_var=False)
    assert found[1:] == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_variants_that_share_a_training_get_the_paired_t_interval_over_seeds():
    by_seed = {"base": [30.0, 40, 55], "wider-beam": [32.0, 43, 57.5], "same": [30.0, 40, 55]}
    by_seed["retrained"] = by_seed["wider-beam"]
    results = {
        ((name, seed, "val"), "corpus"): {"CIDEr": result}
        for name, scores in by_seed.items()
        for seed, result in enumerate(seeds_of(np.tile(np.array(scores)[:, None], 9)))
    }
    compared = Comparisons(results, {"base": "base", "wider-beam": "base", "same": "base"})

    wider, same, retrained = compared.differences(dict.fromkeys(by_seed, "base"))

    test = stats.ttest_rel(by_seed["wider-beam"], by_seed["base"])
    assert (wider.low, wider.high) == pytest.approx(test.confidence_interval())
    assert (same.low, same.high, same.p) == (0, 0, 1)
    assert retrained.low < 0 < wider.low


def share_of_bold_tables(seeds, videos, luck, rows=4, gap=0, tables=TABLES):
    """Each has `rows` systems against a full model, on four metrics that go together."""
    random, bold = np.random.default_rng(0), 0
    for _ in range(tables):
        shape = (rows + 1, seeds, videos)
        shared = random.normal(50, 30, videos) + random.normal(0, 15, shape)
        shared += random.normal(0, luck, (*shape[:2], 1))
        shared[1:] += gap
        metrics = [map(seeds_of, shared + random.normal(0, 8, shape)) for _ in range(4)]
        bold += bool(
            significant(compared(one, full) for full, *others in metrics for one in others)
        )
    return bold / tables


@pytest.mark.parametrize(
    ("seeds", "videos", "luck"), [(3, 29, 5), (3, 400, 3), (2, 60, 3), (5, 60, 10)]
)
def test_equal_systems_whose_seeds_differ_are_seldom_bold(seeds, videos, luck):
    assert share_of_bold_tables(seeds, videos, luck, rows=1) <= 0.06


def test_more_rows_bring_no_more_false_findings_and_a_real_gap_is_found():
    assert share_of_bold_tables(3, 60, 3) <= 0.06
    assert share_of_bold_tables(3, 60, 3, gap=20, tables=30) > 0.9


@pytest.mark.parametrize(("variants", "seeds"), [(5, 3), (12, 3), (12, 2)])
def test_a_leader_picked_for_its_luck_is_seldom_bold(variants, seeds):
    random, bold, corpus = (
        np.random.default_rng(0),
        0,
        Corpus((Clip("c", "c", "test", (Caption("a"),)),), ""),
    )
    for _ in range(TABLES):
        luck, results = random.normal(0, 3, (variants, seeds, 1)), {}
        for split in ("val", "test"):
            scores = (
                random.normal(50, 30, 400) + random.normal(0, 15, (variants, seeds, 400)) + luck
            )
            for name, seed in np.ndindex(variants, seeds):
                [result] = seeds_of(scores[name, [seed]], 50)
                results[(str(name), seed, split), "corpus"] = {"CIDEr": result}
        bold += bool(
            Comparisons(results).ranking(corpus, {key: ["a"] for key, _ in results}).significant()
        )
    assert bold / TABLES <= 0.06


def test_holm_stops_at_the_first_that_fails():
    found = [Difference("a", "b", "", "", "", 1, 0, 2, p) for p in (0.04, 0.012, 0.03, 0.016)]
    assert {one.p for one in significant(found)} == {0.012, 0.016}


def test_variety_worked_out_on_paper():
    first, second = ["A dog.", "a dog", "a cat", "the end"], ["a"] * 4
    found = variety([first, second], {("a", "dog")})
    assert (found.distinct, found.vocabulary, found.copied) == ((75 + 25) / 2, (5 + 1) / 2, 25)
    assert (found.alike, found.commonest) == (pytest.approx((100 / 6 + 100) / 2), "a")
