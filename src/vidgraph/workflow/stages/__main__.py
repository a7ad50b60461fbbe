"""Runs one job of the workflow: a stage's function, with its log and its lock."""

import argparse
import inspect
import logging
import os
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

from vidgraph.bundle import LAUNCHER
from vidgraph.errors import VidgraphError, explained, is_disk_full, is_out_of_memory
from vidgraph.io.locks import Busy, hold
from vidgraph.system.gpus import claim_gpus
from vidgraph.system.memory import use_huge_pages
from vidgraph.workflow.job import REQUEST_FORMAT, Job, JobFiles

log = logging.getLogger("vidgraph")
_SUDDEN_END = "The job was killed or crashed, most likely for lack of memory or time."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", help="As file:function.")
    parser.add_argument("request", type=Path, help="The file with the function's arguments.")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--worker", action="store_true", help="One process of torchrun's.")
    options = parser.parse_args()
    files = JobFiles(options.request)
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(max(1, options.threads // options.processes))
    use_huge_pages()
    try:
        request = REQUEST_FORMAT.read(files.request)
        terminal = _start_logging(options.log, request["name"], 1 if options.worker else 2)
        job = replace(_typed(Job, request), worker=options.worker)
        if options.worker:
            _call(options.stage, job)
            return 0
        held = [_job_lock(files), *(claim_gpus(options.gpus) if options.gpus else [])]
        files.record.unlink(missing_ok=True)
        files.error.write_text(f"{_SUDDEN_END} Its log is {options.log}.", encoding="utf-8")
        if options.processes > 1:
            job = replace(job, spread=lambda: _torchrun(options.processes, terminal))
        _call(options.stage, job)
        files.finish(job.digest)
        del held
    except (Exception, KeyboardInterrupt) as error:
        message = _explain(error, options.log)
        log.error("%s", message)
        with suppress(OSError):
            files.error.write_text(message, encoding="utf-8", errors="replace")
        return 130 if isinstance(error, KeyboardInterrupt) else 1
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


def _job_lock(files: JobFiles) -> Any:
    """A job can outlive a killed run. Two of them must never write the same files."""
    try:
        return hold(files.lock, wait=False)
    except Busy:
        log.info("Waiting for the same job of an earlier run to end.")
        return hold(files.lock, wait=True)


def _typed(kind: Any, value: Any) -> Any:
    from pydantic import TypeAdapter  # A user's own environment may lack it.

    return TypeAdapter(kind).validate_python(value)


def _call(stage: str, job: Job) -> None:
    """With the arguments that it names. A rule may have more, which only decide when it reruns."""
    run = resolve_name(f"vidgraph.workflow.stages.{stage}")
    kinds, names = get_type_hints(run), inspect.signature(run).parameters
    given = {
        name: _typed(kinds[name], job.arguments[name]) for name in names & job.arguments.keys()
    }
    run(**given, **({"job": job} if "job" in names else {}))


def _torchrun(processes: int, terminal: int) -> None:
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-I", "-m", "torch.distributed.run", *rendezvous, "--nnodes=1"]
    worker = [
        sys.executable,
        "-I",
        str(LAUNCHER),
        "vidgraph.workflow.stages",
        *sys.argv[1:],
        "--worker",
    ]
    command = [*torchrun, f"--nproc-per-node={processes}", "--no-python", *worker]
    # The workers reach the terminal through stdout, so torchrun's own tracebacks stay in the log.
    with subprocess.Popen(command, stdout=terminal) as workers:
        signal.signal(signal.SIGTERM, lambda *_: workers.terminate())
        if code := workers.wait():
            sys.exit(code)  # A worker has said why.


def _explain(error: BaseException, path: Path) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, VidgraphError):
        return str(error)
    if is_disk_full(error):
        return explained(error)
    if isinstance(error, ModuleNotFoundError):
        return f"The environment {sys.prefix} lacks `{error.name}`. Install it there."
    if is_out_of_memory(error):
        return "Out of memory. Give the job more, or choose fewer frames or a smaller model."
    with suppress(OSError):
        traceback.print_exception(error)
    return f"{type(error).__name__}: {error}\nThis was not expected. The details are in {path}."


if __name__ == "__main__":
    sys.exit(main())
