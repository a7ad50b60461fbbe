"""Searches a folder of videos: what `vidgraph search` does."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.keys import step_key
from vidgraph.captioning import check
from vidgraph.captioning.inputs import is_text
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.search.embedding import EMBEDDING_VERSION, Embedder
from vidgraph.captioning.search.index import Index
from vidgraph.captioning.search.ranking import Ranker
from vidgraph.captioning.search.sources import Source, list_sources
from vidgraph.errors import VidgraphError, listed
from vidgraph.io.escaping import one_line
from vidgraph.io.files import cache_folder, digest
from vidgraph.io.locks import Busy, hold
from vidgraph.system.environment import how_to_install
from vidgraph.video.worker import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from vidgraph.captioning.judge import Judge

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hit:
    """A moment that a query found. Times are seconds into the video."""

    query: str
    video: Path
    start: float
    end: float
    score: float  # Higher is better.
    caption: str | None = None  # Of the segment that it lies in, if a caption folder has one.


class VideoSearch:
    """Finds moments by their meaning, in a folder of videos or a caption folder.

    Building one is cheap. The first `find` embeds the videos that no search has seen, and `update`
    follows later changes. The embeddings are kept in the shared cache, and not in the folder.
    `timeout` is how long decoding may make no progress.
    """

    libraries = (*check.Checker.libraries, "simplemma")

    def __init__(
        self, folder: Path | str, device: str = "auto", *, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.is_file():
            raise VidgraphError(f"{folder}: it is a file. Give the folder that holds the videos.")
        if not self.folder.is_dir():
            raise VidgraphError(f"{folder}: there is no such folder. Check the path.")
        self.problems: dict[Path, list[str]] = {}  # By video, at the last update.
        self._device, self._timeout, self._root = device, timeout, self.folder.resolve()
        self._parts = index_folder()
        self._hashes = self._parts.parent / "folders" / f"{digest(str(self._root))}.json"
        self._lock = self._hashes.with_suffix(".lock")
        self._indexed: tuple[list[Source], Ranker] | None = None

    def find(self, query: str, top: int = 10) -> list[Hit]:
        """Return at most `top` hits, best first. A video gives its peaks, not their neighbours."""
        check_request([query], top)
        sources, ranker = self._indexed or self._update()
        text = one_line(query)
        ranked = ranker.ranked(text, self._judge.embed_caption(text).cpu().numpy())
        return [
            Hit(
                query,
                self._shown(sources[video]),
                round(start, 3),
                round(end, 3),
                round(score, 4),
                caption,
            )
            for video, start, end, score, caption in islice(ranked, top)
        ]

    def update(self) -> dict[Path, list[str]]:
        """Follow added, changed, moved and removed videos, and corrections. Return `problems`.

        A video that can't be read costs only itself. If none can, it raises VidgraphError.
        """
        self._update()
        return self.problems

    def _update(self) -> tuple[list[Source], Ranker]:
        problems, hashes = Problems(), FileHashes(self._hashes)
        sources, others = list_sources(self.folder, hashes, problems)
        index = Index(self._parts)
        if any(source.content not in index for source in sources):
            if others := [name for name in others if not is_text(name)]:
                names = one_line(listed(others))
                log.info("Passed over in %s, having no video's extension: %s.", self.folder, names)
            index = self._embed(sources, hashes, problems)
        self.problems = dict(problems)
        if not (sources := [source for source in sources if source.content in index]):
            fault = "none of its videos can be read" if problems else "it has no videos"
            cure = "The reasons are above" if problems else "Check the path"
            raise VidgraphError(f"{self.folder}: {fault}, so there is nothing to search. {cure}.")
        segments = [one.captioned.all_segments if one.captioned else () for one in sources]
        self._indexed = sources, Ranker(index.read([one.content for one in sources]), segments)
        return self._indexed

    def _embed(self, sources: list[Source], hashes: FileHashes, problems: Problems) -> Index:
        """Embed the new videos, unless another search of this folder does so first."""
        try:
            lock = hold(self._lock, wait=False)
        except Busy:
            log.info(
                "Waiting for another search, which is embedding the videos of %s.", self.folder
            )
            lock = hold(self._lock, wait=True)
        with lock or nullcontext():
            index = Index(self._parts)
            if new := {one.content: one for one in sources if one.content not in index}:
                embedder = Embedder(index, self._judge, hashes, self._timeout, self._shown)
                log.info("Embedding %d of %d videos.", len(new), len(sources))
                embedder.embed([*new.values()], problems)
        index = Index(self._parts)
        for path, content, _ in sources:
            if content in new and content not in index and (tried := new[content].path) != path:
                problems.add(Path(path), f"{path} is a copy of {tried}, so it is left out too.")
        return index

    @cached_property
    def _judge(self) -> "Judge":
        if missing := [name for name in self.libraries if not find_spec(name)]:
            raise VidgraphError(f"Searching needs {', '.join(missing)}. {how_to_install(missing)}")
        return check.Checker(self._device).load()

    def _shown(self, source: Source) -> Path:
        """Return the video's path from the folder as it was given, or else from here."""
        path = Path(source.path)
        if path.is_relative_to(self._root):
            return self.folder / path.relative_to(self._root)
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def index_folder() -> Path:
    """Return where the embeddings are. Those of another network or version lie beside them."""
    return cache_folder() / "search" / step_key(EMBEDDING_VERSION, check.JUDGE)


def check_request(queries: Sequence[str], top: int) -> None:
    """Refuse an empty query and an empty list of hits, before any work is done."""
    if not all(map(one_line, queries)):
        raise VidgraphError('A query is empty. Say what to find, as in "slicing an onion".')
    if top < 1:
        raise VidgraphError(f"A search can't give its {top} best hits. Ask for 1 or more.")
