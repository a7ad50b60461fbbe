"""The `vidgraph` command."""

import argparse
import importlib
import importlib.util
import logging
import os
import signal
import sys

from vidgraph import __version__
from vidgraph.bundle import LAUNCHER
from vidgraph.errors import VidgraphError, explained
from vidgraph.system.child import interrupt_once, run_child

COMMANDS = (
    "caption",
    "review",
    "search",
    "export",
    "ground",
    "init",
    "check",
    "run",
    "score",
    "frames",
    "clean",
    "doctor",
)
INSIDE = "VIDGRAPH_INSIDE_ENVIRONMENT"


def main(words: list[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    handler = logging.StreamHandler()
    logging.getLogger("vidgraph").handlers = [handler]
    logging.getLogger("vidgraph").setLevel(logging.INFO)
    if os.environ.get(INSIDE):
        interrupt_once()
    try:
        return _dispatch(words)
    except VidgraphError as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(explained(error), file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1


def _dispatch(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="vidgraph",
        description="Caption, search and export videos, and train and compare captioning models.",
    )
    parser.add_argument("--version", action="version", version=f"vidgraph {__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in [words[0]] if words and words[0] in COMMANDS else COMMANDS:
        module = importlib.import_module(f"vidgraph.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(choices.add_parser(name, help=summary, description=module.__doc__))
    if not words:
        parser.print_help(sys.stderr)
        return 2
    if words[:1] == ["run"] and not {"-h", "--help"} & set(words):
        arguments = argparse.Namespace(command="run", snakemake=words[1:])
    else:
        arguments = parser.parse_args(words)
    command = importlib.import_module(f"vidgraph.cli.{arguments.command}")
    needed = command.needs(arguments) if hasattr(command, "needs") else ()
    missing = [name for name in needed if importlib.util.find_spec(name) is None]
    if not missing:
        return int(command.main(arguments))
    if os.environ.get(INSIDE):
        raise VidgraphError(
            f"The environment {sys.prefix} lacks {', '.join(missing)}. Install them there."
        )
    return _in_environment(words, getattr(arguments, "device", "auto"), missing)


def _in_environment(words: list[str], device: str, missing: list[str]) -> int:
    from vidgraph.project.load import machine_settings
    from vidgraph.system.environment import ensure_environment

    machine = machine_settings()
    device = machine.device if device == "auto" else device
    python = ensure_environment(device, machine.environment, missing) / "bin" / "python"
    command = [str(python), "-I", str(LAUNCHER), "vidgraph", *words]
    code = run_child(command, os.environ | {INSIDE: "1"})
    if code < 0 and code == -signal.SIGKILL:  # Windows has neither.
        raise VidgraphError(
            "It was killed, most likely for lack of memory. Choose a smaller model."
        )
    return code if code >= 0 else 128 - code
