"""What a training reads, and how far ahead."""

from dataclasses import replace

import pytest
import torch

from vidgraph.models.base import on_device
from vidgraph.models.families import build_recipe
from vidgraph.selftest.checks import _TINY_RECIPE, CPU, start
from vidgraph.selftest.data import Shape, random_data
from vidgraph.settings.fields import merge
from vidgraph.training import batches


def started(folder, changes, unmasked=5):
    recipe = build_recipe(merge(_TINY_RECIPE, changes))
    return start(recipe, random_data(replace(Shape(), regions=20, unmasked=unmasked), folder))


@pytest.mark.parametrize("family", ["hast", "zhou-gvd"])
@pytest.mark.parametrize(("unmasked", "width"), [(0, 8), (5, 8), (9, 16), (20, 20)])
def test_leaving_masked_regions_out_changes_no_loss_and_no_gradient(
    tmp_path, monkeypatch, family, unmasked, width
):
    model, data = started(tmp_path, {"family": family}, unmasked)

    def first_batch():
        [[batch, _], _] = batches.Batches(model, data, 0).epoch(0, 0, CPU)
        batch = on_device(batch, CPU)
        losses = model.losses(batch.clips, batch.captions)
        weights = list(model.parameters())
        gradients = torch.autograd.grad(sum(losses.values()), weights, materialize_grads=True)
        return batch.clips.regions.shape[2], (losses, gradients)

    narrow = first_batch()
    monkeypatch.setattr(model, "collate_for_training", model.collate_clips)
    whole = first_batch()
    assert (narrow[0], whole[0]) == (width, 20)
    torch.testing.assert_close(narrow[1], whole[1], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("steps_that_fit", "depth"), [(0.5, 1), (2.5, 2), (9, 3)])
def test_a_gpus_loader_reads_ahead_by_bytes(tmp_path, monkeypatch, steps_that_fit, depth):
    model, data = started(tmp_path, {"family": "hast", "train": {"batch_size": 4}})
    loader, gpu, depths = batches.Batches(model, data, 0), torch.device("cuda"), []
    read_ahead = batches.read_ahead
    monkeypatch.setattr(batches, "pinned", lambda _, tensor: tensor)
    size = batches.size_of(next(loader.epoch(0, 0, gpu)))
    monkeypatch.setattr(batches, "BYTES_AHEAD", int(steps_that_fit * size))
    monkeypatch.setattr(
        batches, "read_ahead", lambda *a, **k: depths.append(a[2]) or read_ahead(*a, **k)
    )

    steps = [[one.ids for one in step] for step in loader.epoch(0, 1, gpu)]

    assert steps == [[one.ids for one in step] for step in loader.epoch(0, 1, CPU)]
    assert depths == [depth] and len(steps) == 3
