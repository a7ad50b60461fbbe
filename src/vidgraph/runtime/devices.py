"""Turns the `device` setting into a torch device."""

import logging
import os

import torch

from vidgraph.errors import VidgraphError
from vidgraph.runtime.gpus import visible_gpus

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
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
    if visible_gpus():
        log.warning(
            "This environment's torch can't use the machine's GPU, so the CPU does the work."
        )
    return torch.device("cpu")
