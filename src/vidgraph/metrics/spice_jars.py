"""The two CoreNLP 3.6.0 jars that SPICE needs and pycocoevalcap does not ship."""

import http.client
import logging
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from vidgraph.errors import VidgraphError
from vidgraph.io.files import atomic, cache_folder, is_disk_full

RELEASE = "stanford-corenlp-full-2015-12-09"
ADDRESS = f"https://nlp.stanford.edu/software/{RELEASE}.zip"
JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")

log = logging.getLogger(__name__)


def find_spice_jars(choice: str | None) -> list[Path] | None:
    """`choice` is `fetch`, a folder, or None, for which SPICE is not run."""
    if choice is None:
        return None
    folder = _fetched() if choice == "fetch" else Path(choice).expanduser().absolute()
    jars = [folder / name for name in JARS]
    if unusable := [jar.name for jar in jars if not zipfile.is_zipfile(jar)]:
        raise VidgraphError(
            f"{folder}: SPICE needs {' and '.join(unusable)}, missing or damaged there.\n"
            f"Take the jars from {ADDRESS}, or delete a damaged folder and use `fetch`."
        )
    return jars


def _fetched() -> Path:
    folder = cache_folder() / "spice" / RELEASE
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{RELEASE}.lock")):
        if not folder.is_dir():
            log.info("Downloading CoreNLP for SPICE (385 MB) from %s", ADDRESS)
            with atomic(folder) as draft:
                _download(draft)
    return folder


def _download(folder: Path) -> None:
    """Stanford publishes no digest, so the check is the archive's own CRC of each jar."""
    folder.mkdir()
    try:
        with tempfile.TemporaryFile(dir=folder) as download:
            with urllib.request.urlopen(ADDRESS, timeout=60) as response:
                shutil.copyfileobj(response, download)
            with zipfile.ZipFile(download) as archive:
                for name in JARS:
                    with (
                        archive.open(f"{RELEASE}/{name}") as jar,
                        (folder / name).open("wb") as out,
                    ):
                        shutil.copyfileobj(jar, out)
    except (OSError, KeyError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
        if is_disk_full(error):
            raise
        raise VidgraphError(
            f"{ADDRESS}: the download failed or is damaged ({error}).\n"
            f"Run again, or put {' and '.join(JARS)} in a folder and give that in place of `fetch`."
        ) from error
