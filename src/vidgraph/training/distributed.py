"""One training step over several processes. With one process all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


@contextmanager
def process_group(device: torch.device) -> Iterator[bool]:
    """Joins torchrun's other processes, if any. Yields whether this one leads."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield True
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=1))
    try:
        yield distributed.get_rank() == 0
    finally:
        distributed.destroy_process_group()


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def sum_over_processes(values: Tensor) -> Tensor:
    """In place."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values


class _Method(nn.Module):
    """DistributedDataParallel only watches `forward`."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *arguments: Any) -> Any:
        return getattr(self.network, self.name)(*arguments)


def replicated(network: nn.Module, method: str, may_skip_weights: bool) -> nn.Module:
    """A method whose gradients are averaged over the processes, from the first one's weights."""
    call = _Method(network, method)
    if not distributed.is_initialized():
        return call
    # Without `device_ids` it moves no input, so a batch's lengths stay on the CPU.
    # A broadcast of buffers in `forward` could cross another network's all-reduce, and hang.
    return DistributedDataParallel(
        call, broadcast_buffers=False, find_unused_parameters=may_skip_weights
    )
