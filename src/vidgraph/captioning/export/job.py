"""Exports a caption folder: plans every clip, cuts those that are missing, and lists them."""

import logging
import math
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from zipfile import BadZipFile

from vidgraph.cache.fingerprint import content_hash, file_status
from vidgraph.cache.keys import step_key
from vidgraph.captioning.export.cutting import CLIP_VERSION, cut_clips
from vidgraph.captioning.export.options import KEEPABLE, ClipFormat
from vidgraph.captioning.export.selection import Clip, Dropped, Selector
from vidgraph.captioning.export.target import ExportFolder
from vidgraph.captioning.folder.folder import CaptionFolder, FolderVideo, is_caption_folder
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.progress import Progress
from vidgraph.captioning.writers.files import RECORDS, check_writable
from vidgraph.errors import VidgraphError, closest, disk_full_explained
from vidgraph.io.escaping import one_line
from vidgraph.io.files import remove
from vidgraph.io.locks import Busy, hold
from vidgraph.video.probe import index_video
from vidgraph.video.scan import scan_video
from vidgraph.video.scan.record import SCAN_VERSION, Scan
from vidgraph.video.worker import DEFAULT_TIMEOUT, DecoderProcess

log = logging.getLogger(__name__)
_REASONS = {
    "left-out": "left out in captions.csv",
    "picture": "a picture, not a video",
    "unchecked": "not checked",
    "uncaptioned": "without a caption",
    "transition": "nothing but a dissolve or a fade",
    "short": "under --min-seconds",
}


@dataclass(frozen=True)
class ExportResult:
    clips: list[Path]  # All that metadata.jsonl lists.
    dropped: list[Dropped]
    problems: dict[Path, list[str]]  # By video.


def export_clips(
    folder: Path | str,
    to: Path | str,
    *,
    prefix: str = "",
    camera: bool = False,
    checked: bool = False,
    keep: Iterable[str] | str = (),
    min_seconds: float = 0,
    max_seconds: float | None = None,
    fps: float | str | None = None,
    size: int | str | tuple[int, int] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> ExportResult:
    """Do what `vidgraph export` does, with the same options. A bad video costs only itself."""
    form = ClipFormat.parse(fps, size, max_seconds)
    if not 0 <= min_seconds <= (max_seconds or math.inf):
        raise VidgraphError(f"--min-seconds is {min_seconds:g}. Give one from 0 to --max-seconds.")
    selector = Selector(_kinds(keep), checked, min_seconds, max_seconds, prefix, camera)
    decoder, out = DecoderProcess(timeout), Path(to).expanduser()
    if not (videos := CaptionFolder(folder).videos()):
        raise VidgraphError(f"{folder} has no captions yet. Finish `vidgraph caption` first.")
    _check_target(out, videos)
    with decoder, disk_full_explained(out), _alone_in(out):
        return _Export(ExportFolder(out), form, selector, decoder).run(videos)


def _kinds(keep: Iterable[str] | str) -> frozenset[str]:
    kinds = frozenset([keep] if isinstance(keep, str) else keep)
    if unknown := min(kinds - {*KEEPABLE}, default=None):
        hint = closest(unknown, KEEPABLE)
        raise VidgraphError(f'--keep has no "{unknown}"{hint}. Use {", ".join(KEEPABLE)}.')
    return kinds


def _check_target(out: Path, videos: list[FolderVideo]) -> None:
    """Refuse a folder in which a trainer would find more than the clips."""
    if is_caption_folder(out):
        raise VidgraphError(f"{out} is a caption folder. Export --to a folder of its own.")
    resolved = out.resolve()
    if inside := next((v.path for v in videos if v.path.is_relative_to(resolved)), None):
        raise VidgraphError(f"{out} holds the video {inside}. Export --to a folder of its own.")
    check_writable(out)


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    try:
        lock = hold(out / RECORDS / "export.lock", wait=False)
    except Busy:
        raise VidgraphError(f"Another export is writing to {out}. Wait for it to end.") from None
    with lock or nullcontext():
        yield


def _stored_scan(file: Path) -> Scan | None:
    with suppress(FileNotFoundError, BadZipFile, EOFError):  # A power cut may leave it empty.
        return Scan.load(file)
    return None


class _Export:
    def __init__(
        self, target: ExportFolder, form: ClipFormat, selector: Selector, decoder: DecoderProcess
    ) -> None:
        self._target, self._form, self._selector, self._decoder = target, form, selector, decoder
        self._problems = Problems()
        self._statuses: dict[Path, list[int | str]] = {}  # Of the videos, when they were listed.

    def run(self, videos: list[FolderVideo]) -> ExportResult:
        self._statuses = {v.path: file_status(v.path) for v in videos if not v.problem}
        plan = {}
        for video in videos:
            with self._problems.log_and_skip(video.path):
                plan[video.path] = video, [*self._selector.clips(video, self._scan(video))]
        self._target.expect(plan)
        try:
            self._write_clips(plan.values())
        except BaseException:
            with suppress(VidgraphError, OSError):  # The first fault is the one to report.
                self._target.write_metadata()
            raise
        files, unwanted = self._target.write_metadata(), self._target.unwanted_contents()
        for video, _ in plan.values():
            if video.problem and video.content in unwanted:  # Its clips can't be made again.
                self._problems.add(video.path, video.problem)
        sound = [v for v, _ in plan.values() if v.path not in self._problems]
        removed = self._target.remove_unwanted(sound)
        self._report(files, {c.name for _, clips in plan.values() for c in clips}, removed)
        if self._problems and len(videos) > 1:
            counts = len(self._problems), len(videos)
            log.error("%d of %d videos had problems, which are named above.", *counts)
        return ExportResult(files, self._selector.dropped, dict(self._problems))

    def _scan(self, video: FolderVideo) -> Scan:
        """Return the video's scan. One that the caption folder lacks is kept with the export."""
        kept = self._target.records / "scans" / f"{video.content}-{SCAN_VERSION}.npz"
        if video.status != "replaced" and (scan := video.scan() or _stored_scan(kept)):
            return scan
        self._check_source(video)
        log.info("Scanning %s for cuts, blank frames and repeats.", video.path)
        index = self._decoder.call(index_video, video.path)
        scan = self._decoder.call(scan_video, video.path, index)
        scan.save(kept)
        return scan

    def _check_source(self, video: FolderVideo) -> None:
        """Raise unless the file is the one that was captioned. An export can take hours."""
        if video.problem:
            raise VidgraphError(video.problem)
        touched = file_status(video.path) != self._statuses[video.path]
        if touched and content_hash(video.path) != video.content:
            raise VidgraphError(f"{video.path} changed during the export. Caption it again.")

    def _key(self, video: FolderVideo, clip: Clip) -> str:
        form = str(self._form.fps), self._form.size, self._form.max_seconds
        return step_key(CLIP_VERSION, video.content, clip.span.start, clip.span.end, *form)

    def _write_clips(self, plan: Iterable[tuple[FolderVideo, list[Clip]]]) -> None:
        left, total = [], 0
        for video, clips in plan:
            missing = [c for c in clips if not self._target.has_clip(c.name, self._key(video, c))]
            left += [(video, missing)] if missing else []
            total += len(clips)
            for clip in clips:
                self._target.write_caption(clip)
        if done := total - sum(len(missing) for _, missing in left):
            log.info("Skipped %d of %d clips, which are done and unchanged.", done, total)
        with Progress(len(left)) as progress:
            for video, missing in left:
                with self._problems.log_and_skip(video.path):
                    self._cut(video, missing, progress)
                with progress.finishing(Path(video.name)):
                    pass

    def _cut(self, video: FolderVideo, clips: list[Clip], progress: Progress) -> None:
        self._check_source(video)
        remove(drafts := self._target.records / "cutting")  # What a kill left.
        drafts.mkdir()
        spans = [clip.span for clip in clips]
        try:
            finished = self._decoder.stream(cut_clips, video.path, spans, self._form, drafts)
            with closing(cast(Generator[object, None, None], finished)):
                for count, (place, draft) in enumerate(finished, 1):
                    self._target.add_clip(clips[place].name, self._key(video, clips[place]), draft)
                    self._target.write_caption(clips[place])
                    progress.show(count, len(clips))
        finally:
            remove(drafts)

    def _report(self, files: list[Path], planned: set[str], removed: int) -> None:
        selector, clips = self._selector, "clip" if len(files) == 1 else "clips"
        log.info("The training set in %s has %s %s.", self._target.path, f"{len(files):,}", clips)
        counts = {
            "from earlier exports, and left as they are": sum(f.stem not in planned for f in files),
            "trimmed, to leave out a dissolve or another shot's frames": selector.trimmed,
            "shortened by --max-seconds": selector.shortened,
            "with several shots (`vidgraph caption --scenes` separates them)": selector.with_cuts,
        }
        for what, count in counts.items():
            if count:
                log.info("  %s %s", f"{count:,}", what)
        if selector.dropped:
            log.info("Segments not exported: %s", f"{len(selector.dropped):,}")
        first = {one.reason: one for one in reversed(selector.dropped)}
        for reason, count in Counter(one.reason for one in selector.dropped).most_common():
            one, cure = first[reason], f" (--keep {reason})" if reason in KEEPABLE else ""
            example = f"{one.video.name} at {one.start:.1f} s"
            example += f", which repeats {one.original}" if one.original else ""
            why = _REASONS.get(reason, reason)
            log.info("  %s %s%s, such as %s", f"{count:,}", why, cure, one_line(example))
        if removed:
            log.info("Removed clips that are no longer exported: %s", f"{removed:,}")
