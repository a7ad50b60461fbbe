"""Runs the checks, and says how each came out."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from unittest.mock import patch

import numpy as np
import torch

from vidgraph.cache.store import Arrays
from vidgraph.errors import VidgraphError
from vidgraph.selftest.checks import CHECKS, CPU
from vidgraph.selftest.speed import FULL_SIZE, training_speed

TOLERANCE = 0.15  # Half precision alone gives a few hundredths; a fault gives about 1.
Outcome = tuple[Literal["ok", "skipped", "problem"], str]


def distance(expected: Arrays, found: Arrays) -> float | None:
    """The worst array's: the error's norm over its own, or else the share of unequal values."""
    shares = []
    for name, wanted in expected.items():
        if wanted.shape != found[name].shape:
            return np.inf
        if wanted.dtype.kind == "f":
            wide = wanted.astype(float)
            shares.append(np.linalg.norm(found[name] - wide) / np.linalg.norm(wide))
        else:
            shares.append(np.mean(found[name] != wanted))
    return float(np.max(shares)) if shares else None


def compare(name: str, device: torch.device, folder: Path) -> float | None:
    run = CHECKS[name](folder)
    return distance(run(CPU), run(device))


def self_test(device: torch.device) -> Iterator[tuple[str, Outcome]]:
    def agreement(name: str, folder: Path) -> Outcome:
        if (error := compare(name, device, folder)) is None:
            return "ok", "runs, and stays finite; its random samples can't be compared"
        return "ok" if error <= TOLERANCE else "problem", f"differs from the CPU by {error:.1%}"

    def speed(name: str, folder: Path) -> Outcome:
        return "ok", training_speed(name, device, folder)

    for name in CHECKS:
        yield name, _attempt(partial(agreement, name))
    for name in FULL_SIZE:
        yield f"speed {name}", _attempt(partial(speed, name))


def print_self_test(device: torch.device) -> bool:
    """Prints each outcome as it comes and then their counts. Returns whether none is a problem."""
    states, trained = [], False
    for subject, (state, detail) in self_test(device):
        print(f"{state:<8}{subject:<33}{detail}", flush=True)
        states.append(state)
        trained |= subject.startswith("train") and state != "skipped"
    print(", ".join(f"{states.count(state)} {state}" for state in ("ok", "skipped", "problem")))
    if not trained:
        raise VidgraphError("No model was trained, so this says little. Install what they need.")
    return "problem" not in states


def _attempt(work: Callable[[Path], Outcome]) -> Outcome:
    """In a folder and a cache of its own, so that it leaves nothing behind."""
    with TemporaryDirectory() as folder, TemporaryDirectory() as cache:
        try:
            # Random networks draw warnings and progress bars that say nothing of the device.
            with patch.dict(os.environ, VIDGRAPH_CACHE=cache), redirect_stderr(StringIO()):
                logging.disable(logging.WARNING)
                return work(Path(folder))
        except ModuleNotFoundError as error:
            return "skipped", f"needs {error.name or error}"
        except Exception as error:  # The other checks are still worth their time.
            return "problem", f"{type(error).__name__}: {error}"
        finally:
            logging.disable(logging.NOTSET)
