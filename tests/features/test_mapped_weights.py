"""Weights held in fewer bits compute what their float32 originals do, or nearly so in int8."""

import errno
import logging
import os

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from vidgraph.weights import linear, mapped
from vidgraph.weights.int8 import Int8Linear, Rows, has_int8, quantise_weight
from vidgraph.weights.linear import Linear
from vidgraph.weights.mapped import Checkpoint, converted_folder


@pytest.fixture(params=[True, False], ids=["mapped", "packed"])
def int8_kernel(request, monkeypatch):
    if not has_int8():
        pytest.skip("int8 needs an x86 CPU with AVX2")
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: request.param)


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
    checkpoint = Checkpoint(files, "abc")
    tensors = {name: checkpoint.mapped(name, 6, 5) for name in WEIGHTS}
    assert all(torch.equal(tensors[name].float(), weight) for name, weight in WEIGHTS.items())
    return [tensor.dtype for tensor in tensors.values()]


def test_only_what_loses_nothing_is_converted_and_only_once(files, caplog):
    for _ in range(2):
        assert stored_types(files) == [torch.bfloat16, torch.float32, torch.bfloat16]
    assert caplog.text.count("This happens once") == 1


@pytest.mark.parametrize("name", ["0001.safetensors", mapped.INDEX])
@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 20), os.remove])
def test_a_damaged_copy_is_made_again(files, name, damage):
    first = stored_types(files)
    damage(converted_folder("abc", 16) / name)
    assert stored_types(files) == first


def fills_up(shard, folder, name):
    folder.mkdir()
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_costs_memory_says_so_and_leaves_nothing(files, monkeypatch, caplog):
    monkeypatch.setattr(mapped, "save_weights", fills_up)
    assert stored_types(files) == [torch.float32] * 3
    assert "No space left" in caplog.text and "VIDGRAPH_CACHE" in caplog.text
    assert not [path for path in converted_folder("abc", 16).parent.iterdir() if path.is_dir()]


def test_a_layer_that_upcasts_in_blocks_is_as_exact_as_float32(monkeypatch):
    monkeypatch.setattr(linear, "BLOCK_WEIGHTS", 300)
    rows, weight, bias = random(3, 40), random(50, 40).bfloat16(), random(50)
    wanted = functional.linear(rows.double(), weight.double(), bias.double())
    assert (Linear(weight, bias)(rows) - wanted).abs().max() < 1e-6 * wanted.abs().max()


@pytest.mark.usefixtures("int8_kernel")
@pytest.mark.parametrize("inputs", [192, 40, 7])
def test_int8_keeps_small_rows_beside_huge_ones(inputs):
    rows = random(4, inputs) * torch.tensor([[1e-3], [1], [1e4], [0]])
    weight, bias = random(50, inputs), random(50) / 1000
    weight[0] = 0
    wanted = functional.linear(rows, weight, bias)
    errors = Int8Linear(*quantise_weight(weight), bias)(rows) - wanted
    assert (errors.norm(dim=1) < 0.03 * wanted.norm(dim=1)).all()


@pytest.mark.usefixtures("int8_kernel")
def test_one_huge_channel_does_not_drown_the_others_in_int8():
    rows, weight = random(8, 128), random(50, 128)
    rows[:, 3], weight[:, 3] = 100, 0  # Unrotated, a step would be 0.8, and the error 23%.
    wanted = functional.linear(rows, weight)
    error = Int8Linear(*quantise_weight(weight))(rows) - wanted
    assert error.norm() < 0.13 * wanted.norm()


@pytest.mark.usefixtures("int8_kernel")
def test_the_largest_integers_do_not_saturate():
    weight, scales = quantise_weight(torch.eye(1, 64) * torch.tensor([[8.0], [-8.0]]))
    assert weight.unique().numel() == 2  # Rotated, every weight is 1 or -1.
    assert 2 * 255 * int(weight.abs().max()) < 2**15  # AVX2's limit, whatever CPU this is.
    rows = Rows(torch.full((40, 64), 127, dtype=torch.int8), torch.ones(40, 1))
    wanted = torch.tensor([64 * 127.0, -64 * 127.0]).expand(40, 2)
    torch.testing.assert_close(Int8Linear(weight, scales)(rows), wanted)


@pytest.mark.usefixtures("int8_kernel")
def test_int8_gives_the_same_from_the_cache_and_on_a_full_disk(tmp_path, files, monkeypatch):
    save_file({"layer.weight": random(6, 64)}, file := tmp_path / "layer.safetensors")

    def product(revision):
        return Checkpoint([file], revision, int8=True).linear("layer", 64, 6)(random(2, 64))

    kept = product("kept")
    monkeypatch.setattr(mapped, "save_weights", fills_up)
    assert torch.equal(product("lost"), kept)
    assert converted_folder("kept", 8).exists() and not converted_folder("lost", 8).exists()
