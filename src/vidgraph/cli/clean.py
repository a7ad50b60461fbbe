"""Show what uses the disk, and remove cached results.

Without a name it removes nothing. A run caches every costly result, so that changing a setting
back costs nothing, and only this command frees that space.
"""

import argparse
import shlex
import time
from pathlib import Path

from vidgraph.cache.disk_use import (
    GROUPS,
    Item,
    cached,
    dataset_folders,
    freed_by,
    removable,
    stored,
)
from vidgraph.errors import VidgraphError, closest
from vidgraph.io.files import remove
from vidgraph.workflow.run_lock import without_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a group (unused, undecided, unfinished, frames), or a key from the listing",
    )
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="only show what would be removed"
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the results folder (default: results)",
    )


def main(arguments: argparse.Namespace) -> int:
    if not arguments.results.is_dir():
        raise VidgraphError(f"There is no {arguments.results}/ here. Go to a project's folder.")
    if arguments.names:
        with without_runs(dataset_folders(arguments.results)):
            _remove(removable(arguments.results), arguments.names, arguments.dry_run)
    else:
        _show(arguments.results)
    return 0


def _show(results: Path) -> None:
    for title, sizes in (("Results", stored(results)), ("Shared cache", cached())):
        print(f"{title}: {_size(sum(sizes.values()))}")
        print("".join(f"{_size(size):>10}  {name}\n" for name, size in sizes.items() if size))
    items = removable(results)
    for group, meaning in GROUPS.items():
        if own := [item for item in items if item.group == group]:
            print(f"{group}: {_size(freed_by(own))}. {meaning}")
            for item in own:
                day = time.strftime("%Y-%m-%d", time.localtime(item.time))
                print(f"{_size(freed_by([item])):>10}  {item.key:<16}  {day}  {item.about}")
            print()
    print("To remove: vidgraph clean GROUP_OR_KEY" if items else "Nothing to remove.")


def _remove(items: list[Item], names: list[str], dry: bool) -> None:
    known = [*GROUPS, *(item.key for item in items if item.key)]
    if unknown := [name for name in names if name not in known]:
        hint = closest(unknown[0], known)
        raise VidgraphError(
            f"{unknown[0]!r} is not a group or a key{hint}. `vidgraph clean` lists them."
        )
    chosen = [item for item in items if item.group in names or item.key in names]
    size = _size(freed_by(chosen))
    for path in (path for item in chosen for path in item.paths):
        if dry:
            print(f"Would remove {shlex.quote(str(path))}")
        else:
            remove(path)
    print(f"{'It would free' if dry else 'Freed'} {size}.")
    spared = any(item.group == "undecided" and item not in chosen for item in items)
    if spared and "unused" in names:
        print(
            "Some results were kept, because the last run failed or was partial. `vidgraph clean` "
            "lists them."
        )


def _size(count: float) -> str:
    from tqdm import tqdm

    return str(tqdm.format_sizeof(count, "B"))
