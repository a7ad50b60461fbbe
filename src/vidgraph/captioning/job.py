"""Captions files and folders of videos, into a caption folder or onto standard output."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO

from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.captioner import VideoCaptioner
from vidgraph.captioning.clips import Segment, Task
from vidgraph.captioning.folder.fill import FolderFiller
from vidgraph.captioning.folder.store import FolderStore
from vidgraph.captioning.inputs import common_folder, find_videos
from vidgraph.captioning.names import distinct_names
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.progress import Progress
from vidgraph.captioning.segment_table import read_segments
from vidgraph.captioning.shards import Shard, shard_number
from vidgraph.captioning.writers.drawn import draw
from vidgraph.captioning.writers.files import check_writable
from vidgraph.captioning.writers.formats import PAGE, SUBTITLES, View
from vidgraph.captioning.writers.stdout import Printer
from vidgraph.errors import VidgraphError
from vidgraph.migrate.captions import migrate_folder, rekey_results
from vidgraph.predictions import Prediction, labelled
from vidgraph.system.environment import uses_cuda
from vidgraph.system.gpus import claim_gpus
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)


class CaptionJob:
    """What `vidgraph caption` does. Building one refuses bad input, and computes nothing.

    `videos` are files or folders. `out` is the caption folder to fill; without it, the captions
    are printed. `draw` is a folder for drawings, and `segments` a table of segments to caption.
    With `shard`, as in "0/3", it does that part of the videos. The parts may run at once.
    `redo` captions again what an earlier release finished.
    """

    def __init__(
        self,
        captioner: VideoCaptioner,
        videos: Iterable[Path | str] | Path | str,
        out: Path | str | None = None,
        *,
        format: str = "text",
        draw: Path | str | None = None,
        segments: Path | str | None = None,
        shard: str | None = None,
        redo: bool = False,
    ) -> None:
        given = [*map(Path, [videos] if isinstance(videos, Path | str) else videos)]
        self.captioner, self.view = captioner, View(format, readable=captioner.cutting.scenes)
        self.out, self.draw = (Path(path).expanduser() if path else None for path in (out, draw))
        if captioner.cutting.scenes and segments:
            raise VidgraphError("--scenes and --segments both say where to cut. Leave one out.")
        self.shard = None if shard is None else Shard.parse(shard)
        if self.shard and not out:
            raise VidgraphError("The shards of a job fill one caption folder. Add --out DIR.")
        if redo and not out:
            raise VidgraphError("--redo renews the captions in a caption folder. Add --out DIR.")
        self.redo = redo
        self.stems, self._refused = find_videos(given)
        self.videos: dict[Path, Sequence[Segment] | None] = dict.fromkeys(self.stems)
        if self.stems and segments:
            rows = read_segments(Path(segments), list(self.stems))
            self.videos = {video: rows[video] for video in self.stems if video in rows}
            cure = f"no row of {segments} names it. Add one, or leave the video out."
            self._refused |= {v: f"{v}: {cure}" for v in self.stems if v not in rows}
        if not self.videos:
            raise VidgraphError("\n".join(self._refused.values()) or "No video was given.")
        if format in SUBTITLES and len(self.videos) > 1 and not out:
            raise VidgraphError(
                f"Subtitles belong to one video, and there are {len(self.videos)}. "
                "Add --out DIR, to get a file for each."
            )
        self.root = common_folder(path for path in given if path.exists())
        self.stems = {video: self.stems[video] for video in self.videos} if segments else self.stems
        self._gpus: list[IO[str]] = []
        if self.shard:
            self._keep_shard(self.shard)

    def _keep_shard(self, shard: Shard) -> None:
        def is_own(path: Path) -> bool:
            return shard_number(path, self.root, shard.total) == shard.number

        self.videos = {video: rows for video, rows in self.videos.items() if is_own(video)}
        self._refused = {path: why for path, why in self._refused.items() if is_own(path)}

    def claim_gpu(self) -> None:
        """Wait for a GPU that no other job holds, if the model needs one and is not yet loaded."""
        if "torch" in self.captioner.libraries and uses_cuda(self.captioner.backend.options.device):
            self._gpus = claim_gpus(1)

    def run(self, *, defer_page: bool = False) -> dict[Path, list[str]]:
        """Caption the videos, and return the problems by video. A bad one costs only itself.

        With `defer_page`, it makes the review page's thumbnails, and leaves the page to the caller.
        """
        if self.shard:
            log.info("Shard %s has %d of %d videos.", self.shard, len(self.videos), len(self.stems))
        self.captioner.check(self.out)
        check_writable(self.out)
        check_writable(self.draw)
        problems = Problems()
        for path, message in self._refused.items():
            problems.add(path, message)
        with DecoderProcess(self.captioner.timeout) as decoder:
            if self.out:
                migrate_folder(store := FolderStore(self.out))
                if not self.captioner.backend.options.context:  # 0.2 had none.
                    rekey_results(store, self.captioner, self.videos)
                how = (self.captioner, self.view, self.draw, decoder, problems)
                filler = FolderFiller(store, *how, defers_page=defer_page, redo=self.redo)
                filler.fill(self.videos, self.stems, self.root)
            else:
                self._print(decoder, problems)
        if problems and (total := len({*self.videos, *problems})) > 1:
            log.error("%d of %d videos had problems, which are named above.", len(problems), total)
        return dict(problems)

    def _print(self, decoder: DecoderProcess, problems: Problems) -> None:
        self.captioner.load()
        names = distinct_names(self.stems) if self.draw else {}
        unprinted = {video: Task(video, segments) for video, segments in self.videos.items()}
        tasks = map(unprinted.__getitem__, self.videos)
        with (
            Printer(self.view, decoder, self.root) as printer,
            Progress(len(self.videos)) as progress,
            closing(self.captioner.run(tasks, on_progress=progress.show)) as results,
        ):
            try:
                for done in results:
                    del unprinted[video := done.path]
                    with progress.finishing(video), problems.log_and_skip(video):
                        for problem in done.problems:
                            problems.add(video, problem)
                        if done.segments:
                            printer.add(video, done.segments)
                        if done.segments and self.draw:
                            stem = self.draw / names[video]
                            draw(decoder, video, content_hash(video), done.segments, stem)
            except KeyboardInterrupt:
                for task in list(unprinted.values()) if self.view.format != PAGE else ():
                    printer.add(task.video, _finished_segments(task))
                raise


def _finished_segments(task: Task) -> list[Prediction]:
    """Return the captions that an interrupted video has so far, with boxes where they have any."""
    latest = {(one.start, one.end): one for step in task.cache.values() for one in step}
    return labelled((latest[span] for span in sorted(latest)), task.video)
