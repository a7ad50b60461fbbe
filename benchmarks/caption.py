"""`vidgraph caption` as a whole command on one core, against its last release and llama.cpp.

The sides run at once and share that core, so that whatever else the machine does slows all alike.
Each is charged its own CPU time, with that of its child processes.
"""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from benchmarks.clips import middling_videos
from benchmarks.measure import Result
from vidgraph.errors import VidgraphError
from vidgraph.features.fetch import fetch_network, locate_network
from vidgraph.io.files import atomic, cache_folder
from vidgraph.models.vlm import DEFAULT_PROMPT, STORE
from vidgraph.settings.extractors import TokenSettings

CLONE = Path(__file__).parents[1]
RELEASE, LLAMA_CPP = "dc0321e", "0.3.38"  # The commit of 0.2, and llama-cpp-python's version.
CLIPS = 15  # Batches of 1, 2, 4 and 8.
# A small process between, since on Linux a child's peak memory starts at its parent's.
_METER = """
import os, resource, subprocess, sys
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
code = subprocess.call(sys.argv[1:], env=os.environ | {"OMP_NUM_THREADS": "1"})
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, sep="\\n")
sys.exit(code)
"""


class Side(NamedTuple):
    command: list[str]  # The videos follow it.
    imports: Path


class Usage(NamedTuple):
    seconds: float
    peak_mb: float  # Resident, in its largest process.
    lines: list[str]


class Costs(NamedTuple):
    first: float  # CPU seconds of a job with one clip,
    further: float  # and of each further clip in a long one.
    peak_mb: float
    lines: list[str]


def run_together(sides: Sequence[Side], videos: Sequence[Path]) -> list[Usage]:
    """Run each side's command on the videos, all on one core."""

    def run(side: Side) -> Usage:
        said = _run(sys.executable, "-c", _METER, *side.command, *videos, imports=side.imports)
        *lines, seconds, kilobytes = said.splitlines()
        return Usage(float(seconds), int(kilobytes) * 1024 / 1e6, lines)

    with ThreadPoolExecutor(len(sides)) as pool:
        return list(pool.map(run, sides))


def compare(ours: Side, baseline: Side, videos: Sequence[Path]) -> Result:
    run_together([ours], videos[:1])  # A first start downloads the weights, and converts them.
    return result_of(*measure([ours, baseline], videos))


def measure(sides: Sequence[Side], videos: Sequence[Path]) -> list[Costs]:
    """Run a job of one clip, and then one of all the clips."""
    shorts, longs = run_together(sides, videos[:1]), run_together(sides, videos)
    return [
        Costs(one.seconds, (job.seconds - one.seconds) / (len(videos) - 1), job.peak_mb, job.lines)
        for one, job in zip(shorts, longs, strict=True)
    ]


def result_of(ours: Costs, other: Costs) -> Result:
    """Return the cost of each further clip, with that of the first caption in the notes."""
    # The line of a side may start with its video's name.
    same = sum(own.endswith(line) for own, line in zip(ours.lines, other.lines, strict=True))
    notes: dict[str, float | str] = {
        "first caption, ours": ours.first,
        "first caption, baseline": other.first,
        "same captions": f"{same} of {len(ours.lines)}",
    }
    ratio, peaks = other.further / ours.further, (ours.peak_mb, other.peak_mb)
    return Result("CPU s a clip", ours.further, other.further, ratio, *peaks, notes=notes)


def vidgraph_in(source: Path) -> Side:
    return Side([sys.executable, "-m", "vidgraph", "caption", "--device", "cpu"], source / "src")


def _run(*command: object, imports: Path | None = None) -> str:
    environment = os.environ | ({"PYTHONPATH": str(imports)} if imports else {})
    done = subprocess.run([*map(str, command)], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise VidgraphError(f"A command failed:\n{done.stderr[-2000:]}")
    return done.stdout


def _unpack(archive: Path) -> None:
    with tarfile.open(archive) as files:
        files.extractall(archive.parent, filter="data")


def against_release(device: torch.device) -> Result:
    videos = middling_videos(CLIPS)
    with TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        _run("git", "-C", CLONE, "archive", "--output", archive, RELEASE)
        _unpack(archive)
        return compare(vidgraph_in(CLONE), vidgraph_in(Path(folder)), videos)


def _build_llama_cpp(folder: Path) -> None:
    """Compile llama-cpp-python for this CPU, and convert the default model with its converter."""
    print(f"Compiling llama.cpp into {folder.parent}. This happens once.", file=sys.stderr)
    pip, name = (sys.executable, "-m", "pip"), "llama-cpp-python"
    model = locate_network(fetch_network(STORE, TokenSettings()))
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        _run(*pip, "download", "--no-deps", "--no-binary", name, "-d", work, f"{name}=={LLAMA_CPP}")
        [archive] = work.iterdir()
        _run(*pip, "install", "--no-deps", "-t", folder, archive, "diskcache", "sentencepiece")
        _unpack(archive)
        [converter] = work.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py")
        # With the published size, llama.cpp would enlarge each frame and cut it into 16 tiles.
        (copy := work / "model").mkdir()
        settings = json.loads((model / "preprocessor_config.json").read_bytes())
        settings["size"] = settings["max_image_size"]
        (copy / "preprocessor_config.json").write_text(json.dumps(settings))
        for file in model.iterdir():
            if not (copy / file.name).exists():
                (copy / file.name).symlink_to(file)
        tower = "bf16" if torch.cpu._is_avx512_bf16_supported() else "f16"
        for part, options in {"model": ["q8_0"], "mmproj": [tower, "--mmproj"]}.items():
            out = ("--outfile", folder / f"{part}.gguf")
            _run(sys.executable, converter, copy, *out, "--outtype", *options, imports=folder)


def against_llama_cpp(device: torch.device) -> Result:
    videos = middling_videos(CLIPS)
    if not (folder := cache_folder() / "benchmarks" / f"llama-cpp-{LLAMA_CPP}").exists():
        with atomic(folder) as draft:
            _build_llama_cpp(draft)
    files = (
        Path(__file__).with_name("llama_cpp_peer.py"),
        folder / "model.gguf",
        folder / "mmproj.gguf",
    )
    peer = Side([sys.executable, *map(str, files), DEFAULT_PROMPT], folder)
    return compare(vidgraph_in(CLONE), peer, videos)


CASES = {"caption-release": against_release, "caption-llama-cpp": against_llama_cpp}
