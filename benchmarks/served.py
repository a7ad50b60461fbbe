"""Times `vidgraph caption --server` on a mock server that takes a second a request."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.measure import Result
from tests.captioning.mock_server import MockServer, completion
from tests.video.numbered import H264, ffmpeg
from vidgraph.bundle import PACKAGE

VIDEOS, AT_ONCE = 128, 16


def _slowly(request):
    time.sleep(1)
    return completion(request, "A test card.")


def _seconds(folder: Path, url: str, concurrency: int) -> float:
    """Return the wall time of the whole command, with its start and its decoding."""
    words = ["caption", str(folder), "--server", url, "--concurrency", str(concurrency)]
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "vidgraph", *words], env=environment, capture_output=True, check=True
    )
    assert done.stdout.count(b"A test card.") == VIDEOS
    return time.perf_counter() - start


def concurrency(device: torch.device) -> Result:
    with tempfile.TemporaryDirectory() as name, MockServer(_slowly, record=False) as server:
        first = Path(name) / "0.mp4"
        ffmpeg("-lavfi", "testsrc=s=320x240:d=2:r=10", *H264.split(), first)
        for number in range(1, VIDEOS):
            shutil.copy(first, first.with_stem(str(number)))
        many, one = (VIDEOS / _seconds(first.parent, server.url, n) for n in (AT_ONCE, 1))
    return Result("clips/s", many, one, many / one, notes={"most_at_once": server.most_at_once})


CASES = {"served-concurrency": concurrency}
