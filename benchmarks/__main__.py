"""Measures ours against the baselines, and writes results/benchmarks.json."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from benchmarks.measure import Result
from vidgraph.errors import VidgraphError, closest
from vidgraph.io.files import write_text

# A module is imported only for its own cases, since a machine may lack its libraries.
MODULES = {
    "dlsg": ("lsg-train", "d-lsg-train", "d-lsg-beam", "lsg-gflop"),
    "hast": ("hast-train", "hast-train-masked", "hast-gflop"),
    "loader": ("loader",),
    "extract": ("extract",),
    "vlm": ("vlm-train", "vlm-caption"),
    "caption": ("caption-release", "caption-llama-cpp"),
    "served": ("served-concurrency",),
    "search": ("search-query", "search-indexing"),
}
Case = Callable[[torch.device], Result]


def all_cases() -> dict[str, Case]:
    def case(module: str, name: str, device: torch.device) -> Result:
        return import_module(f"benchmarks.{module}").CASES[name](device)

    return {name: partial(case, module, name) for module, own in MODULES.items() for name in own}


def earlier_rows(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return {row["case"]: row for row in json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def line_of(name: str, result: Result) -> str:
    line = (
        f"{name:<17} ours {result.ours:9.2f}  baseline {result.baseline:9.2f} {result.unit:<14}"
        f" ratio {result.ratio:6.2f}"
    )
    if result.ours_peak_mb is None or result.baseline_peak_mb is None:
        return line
    return f"{line}  peak {result.ours_peak_mb:,.0f} MB against {result.baseline_peak_mb:,.0f} MB"


def run(cases: dict[str, Case], chosen: list[str], out: Path) -> bool:
    """Says whether every case ran. The file is written after each, and keeps the others' rows."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    on_cuda = device.type == "cuda"
    hardware = (
        torch.cuda.get_device_name() if on_cuda else f"CPU, threads: {torch.get_num_threads()}"
    )
    rows = {name: row for name, row in earlier_rows(out).items() if name not in chosen}
    for name in chosen:
        print(f"Measuring {name} ({hardware})", file=sys.stderr)
        try:
            result = cases[name](device)
        except ModuleNotFoundError as error:
            print(f"{name} did not run: it needs {error.name}.", file=sys.stderr)
        except VidgraphError as error:
            print(f"{name} did not run: {error}", file=sys.stderr)
        else:
            rows[name] = {"case": name, **asdict(result), "device": hardware}
            print(line_of(name, result), flush=True)
            for note, value in result.notes.items():
                print(f"  {note}: {value if isinstance(value, str) else round(value, 2)}")
        write_text(out, json.dumps([rows[case] for case in cases if case in rows], indent=1) + "\n")
    return all(name in rows for name in chosen)


def main() -> int:
    cases = all_cases()
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)} (default: all)")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks.json"))
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in cases:
            parser.error(f"no case {name}{closest(name, cases)}. Choose from: {', '.join(cases)}.")
    return 0 if run(cases, arguments.cases or list(cases), arguments.out) else 1


if __name__ == "__main__":
    sys.exit(main())
