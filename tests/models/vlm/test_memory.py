"""What saves memory in fine-tuning changes no update."""

import pytest
import torch

from tests.models.vlm.conftest import CPU, Tiny
from tests.models.vlm.test_against_transformers import CAPTIONS, adapted, batch_of
from tests.tiny_models import save_tiny
from vidgraph.models.settings import DecodeSettings
from vidgraph.models.vlm import memory
from vidgraph.models.vlm import model as vlm
from vidgraph.settings.config import ComputeSettings
from vidgraph.training.batches import MicroBatch
from vidgraph.training.objectives import build_objective


def one_step(tiny, captions=CAPTIONS):
    """Return the loss, the gradients, and the most bytes that a pass kept for its backward pass."""
    model = adapted(tiny, placed=False)
    objective = build_objective(model, CPU, 10, ComputeSettings(mixed_precision=False))
    weights = {weight.data_ptr() for weight in model.parameters()}
    gradients, kept = {}, []
    objective.optimiser.adam.register_step_pre_hook(
        lambda *_: gradients.update((n, w.grad) for n, w in objective.optimiser.weights.items())
    )
    objective.optimiser.call.register_forward_pre_hook(lambda *_: kept.append(0))

    def keep(tensor):
        kept[-1] += 0 if tensor.data_ptr() in weights else tensor.nbytes
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        batch = MicroBatch(*batch_of(model, tiny.data.stores, captions))
        return objective.step([batch], 0, 0)["tokens"], gradients, max(kept)


@pytest.mark.parametrize(
    ("limit", "value", "share"),
    [("CPU_ACTIVATION_BYTES", 1, 0.2), ("PASS_TOKENS", 20, 0.8), ("CHUNK_LOGITS", 1000, 0.98)],
    ids=["gradient checkpointing", "split captions", "chunked logits"],
)
def test_a_saving_keeps_less_and_gives_the_same_loss_and_gradients(
    tiny, monkeypatch, limit, value, share
):
    captions = CAPTIONS | {"clip0": 6 * CAPTIONS["clip0"]}
    *expected, before = one_step(tiny, captions)
    monkeypatch.setattr(memory, limit, value)
    *found, after = one_step(tiny, captions)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
    assert after < share * before


def test_a_caption_longer_than_a_pass_is_kept_whole(monkeypatch):
    monkeypatch.setattr(memory, "PASS_TOKENS", 5)
    passes = memory.split_answers([torch.zeros(length) for length in (9, 2, 3, 1, 9)])
    assert [[*map(len, one)] for one in passes] == [[9], [2, 3], [1], [9]]


def test_weights_that_fit_only_in_bfloat16_still_compute_in_float32(tiny, tmp_path, monkeypatch):
    """As on a T4 or a V100, which have no bfloat16."""
    kind = tiny.extractor.network.config.model_type
    half = Tiny(save_tiny(kind, tmp_path, lambda model: model.bfloat16()))

    def outcome():
        model = adapted(half)
        model.longest = 4
        clips, _ = batch_of(model, half.data.stores, CAPTIONS)
        frozen = {weight.dtype for weight in model.parameters() if not weight.requires_grad}
        return model.generate_captions(clips, DecodeSettings(1)), one_step(half)[:2], frozen

    said, step, frozen = outcome()
    assert frozen == {torch.float32}
    monkeypatch.setattr(vlm, "free_memory", lambda _: 1000)
    said_again, step_again, frozen = outcome()
    assert said_again == said and torch.bfloat16 in frozen
    torch.testing.assert_close(step_again, step)
