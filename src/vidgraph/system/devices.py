"""Turns the `device` setting into a torch device, and says what that is fast at."""

import logging
import os

import psutil
import torch

from vidgraph.errors import VidgraphError
from vidgraph.system.gpus import visible_gpus

log = logging.getLogger(__name__)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def free_memory(device: torch.device) -> int:
    """Return the bytes that new tensors can take. Apple's GPU shares the machine's memory."""
    if device.type != "cuda":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def choose_device(name: str, apple_gpu: bool = False) -> torch.device:
    """Return the device. With `apple_gpu`, for work that is known to run there, `auto` takes it."""
    if name not in ("auto", "cpu", "cuda"):
        raise VidgraphError(f"No device {name!r}. Choose auto, cpu or cuda.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        raise VidgraphError(
            f"The device is `cuda`, but torch {torch.__version__} finds no GPU here. "
            "Run `vidgraph doctor`, or choose the device `cpu`."
        )
    if apple_gpu and torch.backends.mps.is_available():
        return torch.device("mps")
    if visible_gpus():
        log.warning("This environment's torch can't use the machine's GPU, so the CPU is used.")
    return torch.device("cpu")
