"""Downloads a file into the cache: once, whole, checked, and resumed if it was cut short."""

import hashlib
import logging
import re
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urldefrag, urlsplit
from urllib.request import Request, urlopen

from filelock import FileLock
from tqdm import tqdm

from vidgraph.errors import VidgraphError
from vidgraph.io.files import cache_folder, digest, is_disk_full

logger = logging.getLogger(__name__)
ATTEMPTS = 3
TIMEOUT_SECONDS = 60
_CHUNK = 1 << 20


def is_address(source: str) -> bool:
    return source.startswith(("https://", "http://"))


def download(address: str) -> Path:
    """An address may end in `#sha256=...` or `#md5=...`, with the start of the file's hash."""
    url, checksum = urldefrag(address)
    if checksum and not re.fullmatch(r"(sha256|md5)=[0-9a-fA-F]+", checksum):
        raise VidgraphError(f"{address}: after `#`, write `sha256=` and the file's hash.")
    name = re.sub(r"[^\w.-]", "_", Path(urlsplit(url).path).name)
    target = cache_folder() / "downloads" / f"{digest(address)}-{name}"
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            part, version = Path(f"{target}.part"), Path(f"{target}.version")
            _transfer_patiently(url, part, version)
            version.unlink()
            _check(url, part, checksum)
            part.replace(target)
    return target


def _transfer_patiently(url: str, part: Path, version: Path) -> None:
    logger.info("Downloading %s", url)
    for attempt in range(1, ATTEMPTS + 1):
        try:
            _transfer(url, part, version)
            return
        except (OSError, HTTPException, ValueError) as error:
            if is_disk_full(error):
                raise VidgraphError(
                    f"{part.parent}: the disk or your quota is full. Free some space, or set "
                    "VIDGRAPH_CACHE to another folder, and run again."
                ) from error
            status = error.code if isinstance(error, HTTPError) else None
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                part.unlink(missing_ok=True)  # Nothing is left to ask for: start again.
                status = None
            if attempt == ATTEMPTS or (status and status < HTTPStatus.INTERNAL_SERVER_ERROR):
                raise VidgraphError(
                    f"Could not download {url} ({error}).\n"
                    "Check the address and run again: what has arrived is kept. Without internet, "
                    "copy the file here and set `weights` to its path."
                ) from error


def _transfer(url: str, part: Path, version: Path) -> None:
    """`version` keeps the server's name for the file, so that two versions are never joined."""
    known = version.read_text() if version.exists() and part.exists() else ""
    headers = {"Range": f"bytes={part.stat().st_size}-", "If-Range": known} if known else {}
    with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
        resumed = response.status == HTTPStatus.PARTIAL_CONTENT
        with part.open("ab" if resumed else "wb") as stream:
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
            length = response.headers["Content-Length"]
            total = stream.tell() + int(length) if length else None
            with tqdm(
                total=total, initial=stream.tell(), unit="B", unit_scale=True, disable=None
            ) as bar:
                while chunk := response.read1(_CHUNK):
                    bar.update(stream.write(chunk))
            if total not in (None, stream.tell()):
                raise ConnectionError(f"it broke off after {stream.tell()} of {total} bytes")


def _check(url: str, part: Path, checksum: str) -> None:
    if not checksum:
        return
    algorithm, expected = checksum.lower().split("=")
    with part.open("rb") as stream:
        found = hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False))
    if not found.hexdigest().startswith(expected):
        part.unlink()
        raise VidgraphError(
            f"{url} arrived with {algorithm} {found.hexdigest()}, not {expected}, and was "
            "discarded. Check the address and the hash, and run again."
        )
