"""One training step over several processes. With one process all of this does nothing."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


def is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def process_count() -> int:
    return distributed.get_world_size() if is_distributed() else 1


def sum_over_processes(values: Tensor) -> Tensor:
    """In place."""
    if is_distributed():
        distributed.all_reduce(values)
    return values


class _Method(nn.Module):
    """DistributedDataParallel only watches `forward`."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *arguments: Any) -> Any:
        return getattr(self.network, self.name)(*arguments)


class Replicated:
    """A network's method, whose gradients are averaged over the processes.

    Every process starts from the first one's weights.
    """

    def __init__(self, network: nn.Module, method: str, may_skip_weights: bool) -> None:
        self.call: nn.Module = _Method(network, method)
        if is_distributed():
            # Without `device_ids` it moves no input, so a batch's lengths stay on the CPU.
            self.call = DistributedDataParallel(self.call, find_unused_parameters=may_skip_weights)

    def part(self, last: bool) -> AbstractContextManager[None]:
        """Around a part's forward and backward pass. Only the last part's gradients travel."""
        if isinstance(self.call, DistributedDataParallel) and not last:
            return self.call.no_sync()
        return nullcontext()
