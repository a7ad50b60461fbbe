import itertools
import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vidgraph.errors import VidgraphError
from vidgraph.models.interface import END, PAD, START, UNKNOWN
from vidgraph.models.search import Sampling, search
from vidgraph.models.settings import DecodeSettings

WORDS = 7


def tables(clips, seed):
    """A language model for each clip: logits by the last two words."""
    generator = torch.Generator().manual_seed(seed)
    return 2 * torch.randn(clips, WORDS, WORDS, WORDS, generator=generator, dtype=torch.float64)


def step(beams, state, memory):
    logits = memory["table"][beams.clip, state["before"], beams.words]
    logits = beams.by_beam(beams.by_clip(logits))
    return logits, {"before": beams.words}, {"logits": logits}


def run(table, beam_size, max_words, length_penalty=0.0, step=step):
    state = {"before": torch.full((len(table),), START)}
    decode = DecodeSettings(beam_size, length_penalty)
    return search(step, state, {"table": table}, decode, max_words)


def log_probability(table, tokens):
    read = [START, START, *tokens]
    return sum(
        table[read[t], read[t + 1]].log_softmax(0)[word].item() for t, word in enumerate(tokens)
    )


def plain_beam_search(table, beam_size, max_words, length_penalty):
    """One clip, no pruning, always to the last step."""
    beams, finished = [[]], []
    for position in range(max_words):
        allowed = [*range(4, WORDS), *([END] if position else [])]
        longer = [[*beam, word] for beam in beams for word in allowed]
        longer = sorted(longer, key=lambda tokens: -log_probability(table, tokens))[:beam_size]
        finished += [tokens for tokens in longer if tokens[-1] == END]
        beams = [tokens for tokens in longer if tokens[-1] != END]
    best = max(finished + beams, key=lambda t: log_probability(table, t) / len(t) ** length_penalty)
    return [word for word in best if word != END]


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 4), st.sampled_from([0, 0.7, 2]))
def test_a_batch_gives_what_each_clip_gives_alone_without_pruning(seed, beams, longest, penalty):
    table = tables(4, seed)
    expected = [plain_beam_search(clip, beams, longest, penalty) for clip in table]
    assert run(table, beams, longest, penalty).words == expected


def test_a_wide_beam_finds_the_likeliest_sentence_of_all():
    table = tables(5, seed=1)
    sentences = [
        [*words, END][:3] for n in (1, 2, 3) for words in itertools.product((4, 5, 6), repeat=n)
    ]
    found = run(table, 64, 3)
    for clip, words, score in zip(table, found.words, found.scores, strict=True):
        best = max(sentences, key=lambda tokens, clip=clip: log_probability(clip, tokens))
        assert [*words, END][:3] == best
        assert score.item() == pytest.approx(log_probability(clip, best))


@pytest.mark.parametrize("beam_size", [1, 5])
def test_a_model_that_prefers_special_tokens_still_says_one_real_word(beam_size):
    table = tables(3, seed=2)
    table[..., [PAD, START, UNKNOWN]] += 60
    table[..., END] += 30
    for words in run(table, beam_size, 6).words:
        assert len(words) == 1 and words[0] > UNKNOWN


def test_traces_belong_to_the_winning_beam():
    table = tables(6, seed=3)
    found = run(table, 3, 5, length_penalty=1.0)
    assert len({len(words) for words in found.words}) > 1
    for clip, words, trace in zip(table, found.words, found.traces["logits"], strict=True):
        read = [START, START, *words]
        expected = torch.stack([clip[read[t], read[t + 1]] for t in range(len(words))])
        assert torch.equal(trace[: len(words)], expected)
        assert not trace[len(words) :].any()


def test_finished_clips_leave_the_batch():
    table = tables(2, seed=4)
    table[0, ..., END], table[1, ..., END] = 50, -50
    sizes = []

    def watched(beams, state, memory):
        sizes.append((len(beams.words), len(memory["table"])))
        return step(beams, state, memory)

    run(table, 2, 4, step=watched)
    assert sizes == [(2, 2), (4, 2), (2, 1), (2, 1)]


def test_a_diverged_model_is_an_error_not_an_empty_caption():
    with pytest.raises(VidgraphError, match="diverged"):
        run(tables(2, seed=5) * torch.nan, 3, 4)


def test_sentences_are_drawn_as_often_as_their_log_probabilities_say():
    table, draws = tables(2, seed=6) / 2, 20_000
    torch.manual_seed(0)
    found = search(step, {"before": torch.full((2,), START)}, {"table": table}, Sampling(draws), 3)
    for clip, logits in enumerate(table.clone()):
        logits[..., [PAD, START, UNKNOWN]] = logits[START, START, END] = -torch.inf
        own = slice(clip * draws, (clip + 1) * draws)
        drawn = [(*words, END)[:3] for words in found.words[own]]
        counts, scores = Counter(drawn), dict(zip(drawn, found.scores[own].tolist(), strict=True))
        assert sum(map(math.exp, scores.values())) == pytest.approx(1, abs=1e-3)
        for tokens, score in scores.items():
            expected = log_probability(logits, tokens)
            assert score == pytest.approx(expected)
            assert counts[tokens] / draws == pytest.approx(math.exp(expected), abs=0.012)
