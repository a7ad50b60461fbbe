from dataclasses import replace

import pytest
import torch

from benchmarks import dlsg
from benchmarks.dlsg_baseline import PlainLSG, PlainTrainer
from benchmarks.measure import count_gflop
from tests.models.dlsg.tiny import take, tiny_captions, tiny_clips, tiny_model
from vidgraph.models.dlsg.packed import recur
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective

CLIPS = take(tiny_clips(row_counts=(4, 4, 4)), [0, 1])


@pytest.mark.parametrize("critic", [False, True])
def test_the_baseline_trains_to_the_same_losses_and_weights(critic):
    model = tiny_model(critic={"enabled": critic, "first_rate": 0.01, "last_rate": 0.01})
    objective = build_objective(model, torch.device("cpu"), 3, ComputeSettings())
    trainer = PlainTrainer(model, objective.critic if critic else None, half=None)
    captions = replace(tiny_captions(), clip=torch.tensor([1, 0, 0, 0, 1]))
    repeated = dlsg.clip_for_each_caption(CLIPS, captions)
    for step in range(3):
        torch.manual_seed(step)
        ours = objective.step([MicroBatch(CLIPS, captions)], 0, step)["words"]
        torch.manual_seed(step)
        torch.testing.assert_close(trainer.step(repeated, captions.words, teacher=1), ours)
    torch.testing.assert_close(trainer.model.encoder.state_dict(), model.encoder.state_dict())
    if critic:
        torch.testing.assert_close(
            trainer.critic.layers.state_dict(), objective.critic.state_dict()
        )


@torch.no_grad()
def test_the_baseline_finds_the_same_beams_of_the_forced_lengths():
    model, lengths = tiny_model().eval(), torch.tensor([2, 5])
    ours = dlsg.search_to_lengths(model, CLIPS, lengths)
    assert [len(words) for words in ours] == [2, 5]
    assert PlainLSG(model).eval().search(CLIPS, 5, lengths) == ours


def test_the_caption_lengths_are_msvds(shared):
    lines = (shared / "data/msvd/captions/sents_train_lc_nopunc.txt").read_text("utf-8")
    lengths = torch.tensor([len(line.split()) - 1 for line in lines.splitlines()]).clamp(max=26)
    assert tuple(lengths.bincount()[1:].tolist()) == dlsg.MSVD_LENGTHS
    for count in (8, 32, 128):
        assert dlsg.msvd_lengths(count).sum() / count == pytest.approx(7.03, abs=0.2)


def test_every_product_of_both_kinds_of_lstm_is_counted():
    lstm, rows = torch.nn.LSTM(5, 4), torch.randn(3, 2, 5)
    gates, state, weight = torch.randn(6, 16), torch.zeros(2, 4), torch.randn(16, 4)

    def fused():
        lstm(rows)
        return 6

    def packed():
        recur(gates, [2, 2, 2], state, state, weight.requires_grad_())[0].sum().backward()
        return 6

    assert count_gflop(fused) * 1e9 == pytest.approx(2 * 16 * (5 + 4))
    assert count_gflop(packed) * 1e9 == pytest.approx(3 * 2 * 16 * 4)
