"""Notices a replaced file by its content. A file is read only when its size or time changes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, write_text
from vidgraph.stamps import STAMPS
from vidgraph.video.fingerprint import fingerprint

_KNOWN = STAMPS / "fingerprints.json"


@cache
def _known() -> dict[str, Any]:
    try:
        return dict(json.loads(_KNOWN.read_bytes()))
    except (OSError, ValueError):
        return {}


def fingerprints(paths: Iterable[str]) -> dict[str, str]:
    known, found, learned = _known(), {}, False
    for path in paths:
        try:
            status = Path(path).stat()
            mark = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if known.get(path, [None])[0] != mark:
                known[path], learned = [mark, fingerprint(path)], True
            found[path] = known[path][1]
        except (OSError, VidgraphError):
            found[path] = "unreadable"  # Its job says why.
    if learned:
        with suppress(OSError, VidgraphError):  # Only a saving; another process may be at it too.
            write_text(_KNOWN, json.dumps(known))
    return found


def local_digest(*names: str | None) -> str:
    """Of those settings that name a file or a folder here, rather than something to download."""
    paths = [path for name in names if name and (path := Path(name).expanduser()).exists()]
    files = [file for path in paths for file in sorted(path.rglob("[!.]*")) or [path]]
    return digest(list(fingerprints(str(file) for file in files if file.is_file()).values()))
