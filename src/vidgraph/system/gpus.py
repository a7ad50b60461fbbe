"""Finds the machine's GPUs without torch, and deals them out to jobs."""

import logging
import os
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from vidgraph.errors import VidgraphError
from vidgraph.io.locks import Busy, hold

log = logging.getLogger(__name__)
# On the node, since a home may be read-only or have no locks. TMPDIR can differ between jobs.
LOCKS = "/tmp"
_USER = os.getuid() if os.name == "posix" else os.environ.get("USERNAME")


@cache
def _installed() -> tuple[str, ...]:
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        return tuple(subprocess.check_output(query, text=True, timeout=60).split())
    except (OSError, subprocess.SubprocessError):
        return ()


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or not _installed():
        return list(_installed())
    return [name for name in chosen.split(",") if name not in ("", "-1")]


def _uuid(gpu: str) -> str:
    """Return one name for a GPU, whether a job has its number, its UUID or the start of that."""
    names = (uuid for n, uuid in enumerate(_installed()) if gpu == str(n) or uuid.startswith(gpu))
    return next(names, gpu)


def claim_gpus(count: int) -> list[IO[str]]:
    """Waits for GPUs that no other job holds, and hides the rest. Keep the result to keep them."""
    visible = visible_gpus()
    if not visible or ("SLURM_JOB_ID" in os.environ and len(visible) == count):
        return []
    if len(visible) < count:
        raise VidgraphError(
            f"The job needs {count} GPUs, but this machine shows {len(visible)}. "
            "Lower `training_processes`."
        )
    announced = False
    while True:
        held = {}
        for gpu in visible:
            with suppress(Busy):
                lock = Path(LOCKS) / f"vidgraph-{_USER}" / f"gpu-{_uuid(gpu)}.lock"
                held[gpu] = hold(lock, wait=False)
            if len(held) == count:
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(held)
                return [file for file in held.values() if file]
        held.clear()  # Waiting while holding some could block a job that waits likewise.
        if not announced:
            log.info("Waiting for a GPU: your other vidgraph jobs hold them.")
            announced = True
        time.sleep(1)
