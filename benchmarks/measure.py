"""Times ours and a baseline in turn, and counts operations.

A module of cases has `CASES: dict[str, Callable[[torch.device], Result]]`.
"""

import gc
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import CDLL
from dataclasses import dataclass, field

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

# Does one round of work, and says how many captions, clips or batches it got through.
Work = Callable[[], float]


@dataclass(frozen=True)
class Result:
    unit: str
    ours: float
    baseline: float
    ratio: float  # Above 1 is in our favour.
    # MB that a first round adds to the weights and inputs: activations, gradients, Adam state.
    ours_peak_mb: float | None = None
    baseline_peak_mb: float | None = None
    notes: dict[str, float | str] = field(default_factory=dict)


def race(unit: str, ours: Work, baseline: Work, device: torch.device, rounds: int = 3) -> Result:
    """Median rates a second. A first, untimed round warms each side up and finds its memory."""
    sides = (ours, baseline)
    peaks = [_peak_mb(work, device) for work in sides]
    rates = [[_rate(work, device) for work in sides] for _ in range(rounds)]
    our_rate, their_rate = (statistics.median(side) for side in zip(*rates, strict=True))
    return Result(unit, our_rate, their_rate, our_rate / their_rate, *peaks)


def count_gflop(work: Work) -> float:
    """GFLOP for each item, by torch's FlopCounterMode."""
    with _unfused(), FlopCounterMode(display=False) as counter:
        items = work()
    return counter.get_total_flops() / items / 1e9


@contextmanager
def _unfused() -> Iterator[None]:
    """The counter can't see into fused LSTM and CPU attention kernels, so these are turned off."""
    before = torch.backends.mkldnn.enabled, torch.backends.cudnn.enabled
    torch.backends.mkldnn.enabled = torch.backends.cudnn.enabled = False  # type: ignore[assignment]
    try:
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            yield
    finally:
        torch.backends.mkldnn.enabled, torch.backends.cudnn.enabled = before  # type: ignore[assignment]


def _wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def _rate(work: Work, device: torch.device) -> float:
    _wait(device)
    start = time.perf_counter()
    items = work()
    _wait(device)
    return items / (time.perf_counter() - start)


def _peak_mb(work: Work, device: torch.device) -> float:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6

    # glibc keeps freed pages, which would hide this side's needs behind the other's.
    with suppress(OSError, AttributeError):
        CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 1e6
