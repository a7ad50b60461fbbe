"""Read a data set and report on it, before a run spends hours on it.

The exit code is 1 if a row or a video would stop a run with this folder's config.yaml.
"""

import argparse
import io
import json
import math
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidgraph.errors import VidgraphError

if TYPE_CHECKING:
    from vidgraph.cli.survey import Survey
    from vidgraph.project.load import Dataset

NEEDS: tuple[str, ...] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captions",
        type=Path,
        metavar="CAPTIONS",
        help="your table, or the folder of a public data set's annotations",
    )
    parser.add_argument("--videos", type=Path, metavar="DIR", help="check these videos too")
    parser.add_argument("--json", action="store_true", help="write every clip and finding as JSON")
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="a video is broken if reading it makes no progress for this long (default: 60)",
    )


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.cli.survey import survey
    from vidgraph.corpus.annotations import listing

    if not arguments.timeout > 0:
        raise VidgraphError(f"--timeout is {arguments.timeout:g}. Give a number above 0.")
    found = survey(arguments.captions, arguments.videos, arguments.timeout)
    dataset, settings_name = _settings(arguments.captions, found.notes)
    report = _report(found, dataset, settings_name)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Whatever the locale, and file names.
    print(json.dumps(report) if arguments.json else _as_text(report), flush=True)
    if stopping := _stopping(found, dataset):
        count = f"{len(stopping):,} problem{'s' * (len(stopping) > 1)} would stop a run"
        print(f"{count}:\n{listing(stopping)}", file=sys.stderr)
    return 1 if stopping else 0


def _stopping(found: "Survey", dataset: "Dataset") -> list[str]:
    videos, config = found.videos, dataset.config
    if videos is None:
        return found.errors
    skips = bool(videos.indexes) and config.on_bad_video == "skip"
    allows_missing = skips or (videos.indexes and config.data.allow_subset)
    return [
        *found.errors,
        *(() if skips else videos.broken.values()),
        *(() if allows_missing else videos.missing.values()),
    ]


def _settings(captions: Path, notes: list[str]) -> tuple["Dataset", str]:
    """Those of the project in this folder, or else of the preset `own-videos`; and which."""
    from vidgraph.corpus.readers import READERS
    from vidgraph.project.load import CONFIG_FILE, load_project

    if CONFIG_FILE.exists():
        try:
            datasets = list(load_project().datasets.values())
        except VidgraphError as error:
            notes.append(f"{CONFIG_FILE} is not used for the estimates: {error}")
        else:
            real = [d for d in datasets if not READERS[d.config.data.kind].generated]
            same = [d for d in real if Path(d.config.data.captions).resolve() == captions.resolve()]
            if real:
                return (same or real)[0], str(CONFIG_FILE)
    [dataset] = load_project(overrides={"preset": "own-videos"}).datasets.values()
    return dataset, "the preset own-videos"


def _report(found: "Survey", dataset: "Dataset", settings_name: str) -> dict[str, Any]:
    from vidgraph.cli.disk import estimate_disk

    corpus, videos, notes = found.corpus, found.videos, list(found.notes)
    recipes = (dataset.variants[name].recipe for name in dataset.chosen)
    limit = min((r.text.max_words for r in recipes if hasattr(r, "text")), default=math.inf)
    if cut := sum(length > limit for length in found.lengths):
        notes.append(
            f"Training reads the first {limit} words of a caption (`text.max_words`), "
            f"which cuts {cut:,} of them. Scores use the whole captions."
        )
    disk = estimate_disk(corpus, videos.indexes if videos else {}, dataset, found.training_words)
    problems = list(found.errors)
    if videos:
        problems += [*videos.broken.values(), *videos.missing.values()]
        problems += [f"{path} is unused: no caption names it." for path in videos.unused]
    return {
        "source": corpus.source,
        "clips": [
            {name: getattr(clip, name) for name in ("id", "video", "start", "end", "split")}
            | {"captions": [caption.text for caption in clip.captions]}
            for clip in corpus.clips
        ],
        "problems": problems,
        "notes": notes,
        "splits": found.counts,
        "caption_words": found.length_summary,
        "training_words": found.training_words,
        "classes": len(corpus.classes),
        "boxes": sum(len(caption.boxes) for clip in corpus.clips for caption in clip.captions),
        "videos": videos
        and {
            "intact": len(videos.indexes),
            "missing": list(videos.missing),
            "broken": list(videos.broken),
            "unused": videos.unused,
        },
        "disk": {"settings": settings_name, "bytes": disk},
    }


def _as_text(report: dict[str, Any]) -> str:
    from vidgraph.corpus.annotations import listing

    lines = [report["source"], "", f"{'':6}{'videos':>10}{'clips':>10}{'captions':>10}"]
    for split, counts in report["splits"].items():
        lines.append(f"{split:6}" + "".join(f"{count:10,}" for count in counts.values()))
    lines += [
        "",
        "Captions: {shortest} to {longest} words, median {median:g}".format(
            **report["caption_words"]
        )
        + f"; {report['training_words']:,} different words in training.",
    ]
    if report["classes"]:
        lines.append(f"Boxes: {report['boxes']:,}, in {report['classes']:,} classes.")
    if videos := report["videos"]:
        faults = (f"{len(videos[kind]):,} {kind}" for kind in ("missing", "broken", "unused"))
        lines.append(f"Videos: {videos['intact']:,} intact, {', '.join(faults)}.")
    else:
        lines.append("Videos: not checked, and their frames not counted below. Add --videos DIR.")
    sizes = report["disk"]["bytes"]
    parts = ", ".join(f"{name} {_size(size)}" for name, size in sizes.items())
    lines.append(
        f"Disk: about {_size(sum(sizes.values()))} with {report['disk']['settings']} ({parts}); "
        f"{_size(shutil.disk_usage('.').free)} is free here."
    )
    for title, items in (
        ("Unused videos", videos and videos["unused"]),
        ("Notes", report["notes"]),
    ):
        if items:
            lines += ["", f"{title}:", listing(items)]
    return "\n".join(lines)


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
