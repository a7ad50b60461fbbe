"""Embeds the moments of videos into the index, and stores each one as soon as it is made."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.captioning.check import distinct_frames
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.progress import Progress
from vidgraph.captioning.search.hubness import bias, reference_vectors
from vidgraph.captioning.search.index import Index, PartWriter
from vidgraph.captioning.search.moments import DecodedMoment, decode_moments
from vidgraph.captioning.search.sources import Source
from vidgraph.errors import VidgraphError, explained
from vidgraph.video.container import job_cores
from vidgraph.video.pool import read_videos
from vidgraph.video.worker import DecoderProcess

if TYPE_CHECKING:
    from vidgraph.captioning.judge import Judge

EMBEDDING_VERSION = 1  # A bump would have every user's videos embedded again.
_MAX_DECODERS = 8
_Event = tuple[Source, DecodedMoment | str]  # A video's next moment, or why it has no more.


@dataclass
class Embedder:
    index: Index
    judge: "Judge"
    hashes: FileHashes
    timeout: float
    shown: Callable[[Source], Path]  # A video's path, as the user knows it.

    def embed(self, sources: Sequence[Source], problems: Problems) -> None:
        """Embed what the index lacks of these videos. A bad one costs only itself."""
        # On a CPU, the network needs the cores itself.
        decoders = min(job_cores(), _MAX_DECODERS) if self.judge.device.type == "cuda" else 1
        writer = PartWriter(self.index.folder)
        references = reference_vectors(self.index, self.judge, writer)
        with (
            Progress(len(sources)) as progress,
            closing(read_videos(self._read, sources, decoders, self.timeout)) as events,
        ):
            for source, own in groupby(events, key=itemgetter(0)):
                known, fault = self.index.begun(source.content), None
                for _, moment in own:
                    if isinstance(moment, str):
                        fault = moment
                        break
                    number, total, span, clip = moment
                    if clip:
                        known[span] = self.judge.embed_frames(distinct_frames(clip)).cpu().numpy()
                    vector = known.pop(span)
                    writer.add(
                        source.content, number, total, span, vector, bias(vector, references)
                    )
                    progress.show(number + 1, total)
                with progress.finishing(self.shown(source)):
                    if fault:
                        problems.add(Path(source.path), fault)

    def _read(self, decoder: DecoderProcess, source: Source) -> Iterator[_Event]:
        video, known = Path(source.path), self.index.begun(source.content)
        try:
            scan = source.captioned.scan() if source.captioned else None
            with closing(decode_moments(decoder, video, scan, known)) as moments:
                for moment in moments:
                    if self.hashes.of(video) != source.content:
                        raise VidgraphError(f"{video} changed while it was read. Search again.")
                    yield source, moment
        except (VidgraphError, OSError) as error:
            yield source, explained(error)
