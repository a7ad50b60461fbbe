"""Runs decoding in a process of its own, so that a hang or a crash costs only one video.

The process is a fresh interpreter: a forked one hangs on FFmpeg's inherited state, and
multiprocessing's would run the caller's main script again.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing import Pipe
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any, TypeVar

from vidgraph.bundle import LAUNCHER
from vidgraph.errors import VidgraphError

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

log = logging.getLogger(__name__)
T = TypeVar("T")
DEFAULT_TIMEOUT = 60.0
_MAX_TIMEOUT = 1_000_000  # `poll` overflows not far above it.
_START_SECONDS = 300.0  # Imports from a cluster's file system can be this slow.
_REPORT_EVERY_SECONDS = 0.1
_LAUNCH = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # Ctrl-C is the parent's.
    f"sys.path[:] = sys.argv[3:]; import runpy; runpy.run_path({str(LAUNCHER)!r}); "
    "from vidgraph.video.worker import serve; serve(*map(int, sys.argv[1:3]))"
)

_parent: Connection | None = None  # Set in the decoding process only.
_last_report = 0.0


class DecoderProcess(AbstractContextManager["DecoderProcess"]):
    """Starts on first use, and again after a kill. `timeout` is in seconds without progress.

    A job is a module-level function whose first argument is the video's path.
    """

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        if not 0 < timeout <= _MAX_TIMEOUT:
            raise VidgraphError(
                f"The decoder's time limit is {timeout:g} s. "
                f"Give one above 0 and up to {_MAX_TIMEOUT:,} s."
            )
        self.timeout = timeout
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._interrupted = False

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            process, connection = child
            with process, connection:
                process.kill()

    def interrupt(self) -> None:
        """End, with an error, a job for which another thread is waiting, and every later one."""
        self._interrupted = True
        if child := self._child:
            child[0].kill()

    def call(self, job: Callable[..., T], path: Path, *arguments: Any) -> T:
        [result] = self._exchange(job, path, arguments, streams=False)
        return result

    def stream(self, job: Callable[..., Iterable[T]], path: Path, *arguments: Any) -> Iterator[T]:
        """Yield what the job yields. The job waits for its reader, so results never pile up."""
        return self._exchange(job, path, arguments, streams=True)

    def _exchange(self, job: Any, path: Path, arguments: Any, streams: bool) -> Iterator[Any]:
        process, connection = self._running()
        if self._interrupted:  # It may have come between two jobs, or while the process started.
            self.close()
            raise VidgraphError(f"{path}: decoding was interrupted.")
        request, idle = (job, Path.cwd(), path, arguments, streams), False
        try:
            connection.send(request)
            limit = _START_SECONDS  # Until the job's modules are imported.
            while not idle:
                if not connection.poll(limit):
                    raise VidgraphError(
                        f"{path}: the decoder made no progress for {limit:g} s, so the file is "
                        "probably damaged. Copy or encode it again; on a slow disk, raise the "
                        "time limit."
                    )
                limit = self.timeout
                kind, value = connection.recv()
                idle = kind == "end"
                if kind == "result":
                    yield value
                elif kind == "log":
                    if (logger := logging.getLogger(value.name)).isEnabledFor(value.levelno):
                        logger.handle(value)
                elif idle and value is not None:
                    raise value
        except (EOFError, OSError) as error:
            code = process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise VidgraphError(
                f"{path}: the decoder crashed on it ({cause}). Copy or encode it again."
            ) from error
        finally:
            if not idle:
                self.close()

    def _running(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        if self._child and self._child[0].poll() is not None:
            self.close()
        if self._child is None:
            ours, theirs = Pipe()
            folders = [str(Path(folder).absolute()) for folder in sys.path]
            isolation = "-I" if sys.flags.isolated else "-P"
            with theirs:
                numbers = [str(theirs.fileno()), str(os.getpid())]
                process = subprocess.Popen(
                    [sys.executable, isolation, "-c", _LAUNCH, *numbers, *folders],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    **_inheriting(theirs.fileno()),
                )
            self._child = (process, ours)
        return self._child


def _inheriting(descriptor: int) -> dict[str, Any]:
    """Return the arguments of Popen that hand the child one end of a pipe."""
    if sys.platform == "win32":
        os.set_handle_inheritable(descriptor, True)
        handles = {"handle_list": [descriptor]}
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList=handles)}
    return {"pass_fds": [descriptor]}


def report_progress() -> None:
    """Restart the time limit. A job calls this as it works."""
    global _last_report
    if _parent and (now := time.monotonic()) - _last_report > _REPORT_EVERY_SECONDS:
        _last_report = now
        _parent.send(("progress", None))


def _log_warning(path: Path, message: Warning | str, *_: object) -> None:
    log.warning("%s: %s", path, message)


def serve(descriptor: int, parent_id: int) -> None:
    """Run the parent's jobs, one after another. This is the decoding process's main loop."""
    global _parent
    _parent = parent = Connection(descriptor)
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # From here on it is libraries' chatter.
    _die_with_parent(parent_id)
    to_parent: Any = SimpleNamespace(put_nowait=lambda record: parent.send(("log", record)))
    logging.root.addHandler(QueueHandler(to_parent))
    logging.getLogger("vidgraph").setLevel(logging.DEBUG)  # The parent's levels decide.
    while True:
        request = parent.recv_bytes()
        failure: Exception | None = None
        try:
            job, folder, path, arguments, streams = pickle.loads(request)
            parent.send(("progress", None))
            os.chdir(folder)
            with warnings.catch_warnings():  # Pillow warns of damage that it works around.
                warnings.showwarning = partial(_log_warning, path)
                results = job(path, *arguments)
                for result in results if streams else [results]:
                    parent.send(("result", result))
        except VidgraphError as error:
            failure = error
        except ImportError:  # No video is to blame.
            failure = RuntimeError(f"The decoding process failed:\n{traceback.format_exc()}")
        except Exception as error:
            failure = VidgraphError(
                f"{path}: the decoder failed on it ({error!r}). Copy or encode it again."
            )
        parent.send(("end", failure))


def _die_with_parent(parent_id: int) -> None:
    """Linux sends a fatal SIGIO when our input closes, even if a decoder holds the GIL."""
    if sys.platform == "linux":
        import fcntl

        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    else:
        import psutil  # On Windows, a thread that reads our input can block the loading of a DLL.

        parent = psutil.Process(parent_id)
        Thread(target=lambda: (parent.wait(), os._exit(1)), daemon=True).start()
