import os
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from vidgraph.corpus.types import Caption, Clip
from vidgraph.metrics.captions import CaptionScores, Entry
from vidgraph.metrics.cider import quick_cider
from vidgraph.metrics.java import find_java
from vidgraph.metrics.measure import Unavailable
from vidgraph.metrics.protocols import CorpusProtocol, DenseProtocol, Segment
from vidgraph.metrics.tokenizer import tokenize
from vidgraph.settings.config import ScoreSettings

# Stems, synonyms, paraphrases, hyphens, an acronym and a caption that matches whole.
CLIPS = {
    "A man is riding a horse.": ["A man is riding a horse.", "Someone rides on horseback"],
    "a lot of kids are talking": ["many children speak", "Several boys talk (loudly)!"],
    "the U.S. president's well-known car": ["a famous automobile of the united states president"],
    "a woman is cutting up an onion in a café": [
        "A lady slices onions.",
        "she is chopping an onion",
    ],
    "dog": ["a cat sleeps on the sofa", "the cat is asleep"],
}


def corpus_entry(clips):
    truth = [Clip(said, said, "val", tuple(map(Caption, texts))) for said, texts in clips.items()]
    return Entry(CorpusProtocol(truth), tuple(clips))


@pytest.mark.slow
def test_every_metric_equals_pycocoevalcaps_own_wrappers(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(find_java()).parent), prepend=os.pathsep)
    tokenizer = PTBTokenizer()
    said = tokenizer.tokenize({caption: [{"caption": caption}] for caption in CLIPS})
    truth = tokenizer.tokenize({c: [{"caption": text} for text in CLIPS[c]] for c in CLIPS})
    entry = corpus_entry(CLIPS)
    outcomes = CaptionScores([entry], ScoreSettings()).outcomes(entry)

    assert "jars" in outcomes.pop("SPICE").reason
    assert outcomes["METEOR"].statistics[:, 16:20].sum() > 0, "no paraphrase matched"
    assert {metric: outcome.percent / 100 for metric, outcome in outcomes.items()} == pytest.approx(
        {
            "BLEU-4": Bleu().compute_score(truth, said, verbose=0)[0][3],
            # What `Meteor().compute_score` gives, which takes long to load its whole table.
            "METEOR": 0.2877756,
            "ROUGE-L": Rouge().compute_score(truth, said)[0],
            "CIDEr": Cider().compute_score(truth, said)[0],
        }
    )


def test_quick_cider_equals_pycocoevalcaps_on_plain_words():
    said = {"a": "A man rides a horse.", "b": "a dog runs"}
    truth = {"a": ["a man rides a bike", "A man, on a horse"], "b": ["the dog runs"], "c": ["no"]}
    expected, _ = Cider().compute_score(
        {"a": ["a man rides a bike", "a man on a horse"], "b": ["the dog runs"]},
        {"a": ["a man rides a horse"], "b": ["a dog runs"]},
    )
    assert quick_cider(said, truth) == pytest.approx(100 * expected)


def test_no_character_moves_a_caption_to_another_clip():
    breaks = "\r\n\v\f\x1c\x85\u2028\u2029\x00\ud83d"
    sentences = [f"one{mark}two {n}" for n, mark in enumerate(breaks)]
    tokens = tokenize([*sentences, "", "...", "Plan B.", "the end"])
    assert list(tokens.values()) == [
        *(f"one two {n}" for n in range(len(breaks))),
        *("", "", "plan b", "the end"),
    ]


ALPHABETS = {
    "greek": ("Ένας άνδρας παίζει μια κιθάρα.", "μικρό σκυλί τρέχει στην άμμο"),
    "russian": ("Мужчина играет на старой гитаре", "собака бежит по мокрому песку"),
    "hindi": ("एक आदमी गिटार बजा रहा है।", "छोटा कुत्ता रेत पर दौड़ता"),
    "chinese": ("一个男人在弹吉他。", "小狗跑过沙滩"),
}
SEGMENTS = {"v": {"timestamps": [[0, 10], [10, 20]], "sentences": ["a b c d", "e f g h"]}}
UNPREDICTED = {"w": {"timestamps": [[0, 5]], "sentences": ["a b c d"]}}


def dense_entry(files, *captions):
    segments = [Segment("v", start, end) for start, end, _ in captions]
    return Entry(DenseProtocol(files, segments), tuple(text for _, _, text in captions))


@pytest.fixture(scope="module")
def scores(without_paraphrases):
    entries = {
        "empty": corpus_entry({"": ["..."], "!": ["a dog"]}),
        "bars": corpus_entry({"a dog": ["a cat ||| a dog"], "a cat": ["a cat ||| a dog"]}),
        "alone": corpus_entry({"a dog runs fast": ["a dog runs fast"]}),
        "exact": dense_entry([SEGMENTS], (0, 10, "a b c d"), (10, 20, "e f g h")),
        "loose": dense_entry([SEGMENTS], (0, 6, "a b c d")),
        "half": dense_entry([SEGMENTS, UNPREDICTED], (0, 10, "a b c d"), (10, 20, "e f g h")),
    }
    for name, (first, second) in ALPHABETS.items():
        entries[name, "right"] = corpus_entry({first.lower(): [first], second: [second]})
        entries[name, "wrong"] = corpus_entry({second: [first], first: [second]})
        file = {"v": {"timestamps": [[0, 1], [1, 2]], "sentences": [first, second]}}
        entries[name, "dense"] = dense_entry([file], (0, 1, first), (1, 2, second))
    scored = CaptionScores(list(entries.values()), ScoreSettings())
    return {
        name: {m: getattr(o, "percent", o) for m, o in scored.outcomes(entry).items()}
        for name, entry in entries.items()
    }


def four(scores):
    return [scores[metric] for metric in ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr")]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_other_alphabets_score_in_full_when_right_and_nothing_when_wrong(scores, alphabet):
    assert four(scores[alphabet, "right"]) == pytest.approx([100, 100, 100, 1000])
    assert four(scores[alphabet, "dense"]) == pytest.approx([100, 100, 100, 1000])
    assert four(scores[alphabet, "wrong"]) == pytest.approx([0] * 4, abs=1e-6)


def test_an_empty_caption_scores_nothing_even_against_an_empty_reference(scores):
    assert four(scores["empty"]) == [0] * 4


def test_bars_do_not_split_a_reference_in_two(scores):
    assert 0 < scores["bars"]["METEOR"] < 50


def test_cider_of_one_clip_is_unavailable_rather_than_zero(scores):
    assert isinstance(scores["alone"]["CIDEr"], Unavailable)
    assert scores["alone"]["BLEU-4"] == pytest.approx(100)


def test_dense_caption_counts_only_at_the_thresholds_that_it_reaches(scores):
    assert four(scores["exact"]) == pytest.approx([100, 100, 100, 1000])
    # An overlap of 0.6 passes two thresholds of four, and one pair alone has no CIDEr.
    assert four(scores["loose"]) == pytest.approx([50, 50, 50, 0], abs=1e-6)


def test_dense_video_without_predictions_scores_zero(scores):
    assert four(scores["half"]) == pytest.approx([50, 50, 50, 500])
