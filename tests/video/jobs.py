"""Jobs for the decoding process that misbehave as a decoder can."""

import ctypes
import os
import signal
import time

from vidgraph.video.probe import index_video
from vidgraph.video.worker import report_progress


def process_id(path):
    return os.getpid()


def hang(path):
    ctypes.PyDLL(None).sleep(600)  # Holds the GIL, as a loop in C may.


def announce_and_hang(path):
    yield os.getpid()
    hang(path)


def crash(path):
    os.kill(os.getpid(), signal.SIGKILL)


def work_slowly(path, seconds):
    for _ in range(round(seconds / 0.05)):
        time.sleep(0.05)
        report_progress()
    return "done"


def index_unless_named(path):
    return {"hangs": hang, "crashes": crash}.get(path.stem, index_video)(path)
