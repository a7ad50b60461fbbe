"""Runs one job of the workflow: the `run` function of a stage, with its log and its lock."""

import argparse
import importlib
import json
import logging
import os
import signal
import subprocess
import sys
import traceback
import typing
from contextlib import suppress
from pathlib import Path
from typing import Any

from vidgraph.bundle import LAUNCHER
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, is_disk_full
from vidgraph.io.locks import Busy, hold
from vidgraph.runtime.gpus import claim_gpus
from vidgraph.settings.fields import convert
from vidgraph.stamps import Stamp

log = logging.getLogger("vidgraph")
_SUDDEN_END = "The job was killed or crashed, most likely for lack of memory or time."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("request", help="The stage, its arguments and its code's digest, as JSON.")
    parser.add_argument("--machine", type=json.loads, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--worker", action="store_true", help="One process of torchrun's.")
    options = parser.parse_args()
    request = json.loads(options.request)
    stamp = Stamp(request["name"])
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(max(1, options.threads // options.processes))
    try:
        terminal = _start_logging(options.log, stamp.job, 1 if options.worker else 2)
        if options.worker:
            _call(request, options.machine)
            return 0
        held = [_job_lock(stamp), *(claim_gpus(options.gpus) if options.gpus else [])]
        stamp.file("done").unlink(missing_ok=True)
        stamp.file("error").write_text(f"{_SUDDEN_END} Its log is {options.log}.", encoding="utf-8")
        if options.processes == 1:
            _call(request, options.machine)
        elif code := _torchrun(options.processes, terminal):
            return code
        stamp.record(digest(request))
        stamp.file("error").unlink(missing_ok=True)
        del held
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        message = _explain(error, options.log)
        log.error("%s", message)
        with suppress(OSError):
            stamp.file("error").write_text(message, encoding="utf-8", errors="replace")
        return 1
    return 0


def _start_logging(path: Path, job: str, screen: int) -> int:
    """Our messages go to the terminal and the log; whatever libraries print, to the log alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    terminal = os.dup(screen)
    shown = logging.StreamHandler(os.fdopen(terminal, "w", errors="replace"))
    shown.setFormatter(logging.Formatter(f"[{job.replace('%', '%%')}] %(message)s"))
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(file, 1)
    os.dup2(file, 2)
    kept = logging.StreamHandler()
    kept.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.raiseExceptions = False
    log.handlers, log.propagate = [shown, kept], False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    return terminal


def _job_lock(stamp: Stamp) -> Any:
    """A job can outlive a killed run. Two of them must never write the same files."""
    try:
        return hold(stamp.file("lock"), wait=False)
    except Busy:
        log.info("Waiting for the same job of an earlier run to end.")
        return hold(stamp.file("lock"), wait=True)


def _call(request: dict[str, Any], machine: dict[str, Any]) -> None:
    run = importlib.import_module(f"vidgraph.stages.{request['stage']}").run
    given = request["arguments"] | {"machine": machine, "identity": digest(request)}
    kinds = {k: kind for k, kind in typing.get_type_hints(run).items() if k != "return"}
    run(**{name: convert(kind, given[name], name) for name, kind in kinds.items()})


def _torchrun(processes: int, terminal: int) -> int:
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-I", "-m", "torch.distributed.run", *rendezvous, "--nnodes=1"]
    worker = [sys.executable, "-I", str(LAUNCHER), "vidgraph.stages", *sys.argv[1:], "--worker"]
    command = [*torchrun, f"--nproc-per-node={processes}", "--no-python", *worker]
    # The workers reach the terminal through stdout, so torchrun's own tracebacks stay in the log.
    with subprocess.Popen(command, stdout=terminal) as workers:
        signal.signal(signal.SIGTERM, lambda *_: workers.terminate())
        return workers.wait()


def _explain(error: Exception, path: Path) -> str:
    if isinstance(error, VidgraphError):
        return str(error)
    if is_disk_full(error):
        return "The disk or your quota is full. Free some space and run the same command again."
    if isinstance(error, ModuleNotFoundError):
        return f"The environment {sys.prefix} lacks `{error.name}`. Install it there."
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "Out of memory. Give the job more, or for a training raise `train.accumulate`."
    with suppress(OSError):
        traceback.print_exception(error)
    return f"{type(error).__name__}: {error}\nThis was not expected. The details are in {path}."


if __name__ == "__main__":
    sys.exit(main())
