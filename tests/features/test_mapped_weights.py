"""Weights held in 16 bits compute what their float32 originals do."""

import errno
import logging
import os

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from vidgraph.weights import linear, mapped
from vidgraph.weights.linear import Linear, has_fbgemm, pack_layers
from vidgraph.weights.mapped import Checkpoint, converted_folder


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


WEIGHTS = {
    "narrow": random(6, 5).bfloat16().float(),
    "wide": random(6, 5),
    "also": torch.ones(6, 5),
}


@pytest.fixture
def files(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(mapped, "SHARD_BYTES", 64)
    caplog.set_level(logging.INFO, "vidgraph")
    save_file(WEIGHTS, tmp_path / "model.safetensors")
    return [tmp_path / "model.safetensors"]


def stored_types(files):
    """Return each tensor's dtype, having checked its values."""
    checkpoint = Checkpoint(files, "abc", torch.float32)
    tensors = {name: checkpoint.mapped(name, 6, 5) for name in WEIGHTS}
    assert all(torch.equal(tensors[name].float(), weight) for name, weight in WEIGHTS.items())
    return [tensor.dtype for tensor in tensors.values()]


def test_only_what_loses_nothing_is_converted_and_only_once(files, caplog):
    for _ in range(2):
        assert stored_types(files) == [torch.bfloat16, torch.float32, torch.bfloat16]
    assert caplog.text.count("This happens once") == 1


def test_a_damaged_copy_is_made_again(files):
    first = stored_types(files)
    os.truncate(converted_folder("abc") / "0001.safetensors", 90)
    assert stored_types(files) == first


def test_a_full_disk_costs_memory_says_so_and_leaves_nothing(files, monkeypatch, caplog):
    def fills_up(shard, folder, name):
        folder.mkdir()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(mapped, "save_weights", fills_up)
    assert stored_types(files) == [torch.float32] * 3
    assert "No space left" in caplog.text and "VIDGRAPH_CACHE" in caplog.text
    assert not [path for path in converted_folder("abc").parent.iterdir() if path.is_dir()]


@pytest.mark.parametrize(
    ("weight", "packs"),
    [
        (random(50, 40).bfloat16(), True),
        (random(50, 40), False),
        (random(50, 40).bfloat16() * 2**17, False),  # Beyond float16's range,
        (random(50, 40).bfloat16() / 2**20, False),  # and below it.
    ],
)
def test_a_layer_is_as_exact_as_float32_packed_or_not(weight, packs, monkeypatch):
    monkeypatch.setattr(linear, "BLOCK_WEIGHTS", 300)
    monkeypatch.setattr(linear, "PACKED_ROWS", 32)
    rows, bias = random(3, 40), random(50) * weight.max().float()
    wanted = functional.linear(rows.double(), weight.double(), bias.double())
    layer = Linear(weight, bias)
    for _ in ("as stored", "packed"):
        assert (layer(rows) - wanted).abs().max() < 1e-6 * wanted.abs().max()
        pack_layers([layer])
    assert bool(layer._packed) == (packs and has_fbgemm())
