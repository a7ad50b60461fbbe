"""Captions of videos that have none: the model, each shard, the page, and the problems."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format
from vidgraph.settings.caption import CaptionSettings
from vidgraph.settings.extractors import BoxSettings
from vidgraph.workflow.job import Job, JobFiles

if TYPE_CHECKING:
    from vidgraph.captioning.captioner import VideoCaptioner

log = logging.getLogger(__name__)
OUTCOME_FORMAT = Format("caption-outcome", 1)
_LISTED = 20


def fetch(
    job: Job,
    settings: CaptionSettings,
    folder: Path,
    outcome: Path,
    detector: str | None = None,
) -> None:
    """Refuse a wrong model and download the networks, before any shard is queued."""
    from vidgraph.features.fetch import fetch_network

    captioner = _captioner(job, settings, "cpu", detector)  # A login node may have no GPU.
    captioner.check(folder)
    captioner.backend.fetch()
    if detector:
        fetch_network("boxes", BoxSettings(model=detector))
    if captioner.checker:
        captioner.checker.fetch()
    elif captioner.hinter:
        captioner.hinter.fetch()
    OUTCOME_FORMAT.write(outcome, {})


def caption_shard(
    job: Job,
    shard: int,
    total: int,
    settings: CaptionSettings,
    folder: Path,
    outcome: Path,
    detector: str | None = None,
    min_score: float | None = None,
) -> None:
    """Caption a shard's videos. A bad one fails no job here, or it would stop the other shards."""
    from vidgraph.captioning.job import CaptionJob

    captioner = _captioner(job, settings, job.machine.device, detector, min_score)
    videos, part = _videos(settings), f"{shard}/{total}"
    work = CaptionJob(captioner, videos, folder, format=settings.format, shard=part)
    problems = {str(video): found for video, found in work.run(defer_page=True).items()}
    OUTCOME_FORMAT.write(outcome, {"job": job.name, "problems": problems})


def page(job: Job, settings: CaptionSettings, folder: Path, outcomes: list[Path]) -> None:
    from vidgraph.captioning.folder.page import has_page, write_page
    from vidgraph.captioning.folder.store import FolderStore
    from vidgraph.captioning.inputs import common_folder
    from vidgraph.captioning.problems import Problems
    from vidgraph.video.worker import DecoderProcess

    store = FolderStore(folder)
    with DecoderProcess(job.machine.decode_timeout) as decoder:
        write_page(store, decoder, common_folder(_videos(settings)), Problems())
    if not has_page(store):
        _retry_next_time(folder, outcomes)
        raise VidgraphError(f"No video could be captioned.\n{_problems(outcomes)}")


def check(skip: bool, folder: Path, page: Path, outcomes: list[Path], outcome: Path) -> None:
    """Report all shards' problems, and fail on them as `vidgraph caption` does."""
    log.info("Open %s to review the captions.", page)
    if (problems := _problems(outcomes)) and not skip:
        _retry_next_time(folder, outcomes)
        raise VidgraphError(
            f"{problems}\nThe other videos are captioned. Run again to retry these, or set "
            "`on_bad_video: skip` to continue without them."
        )
    if problems:
        log.warning("%s", problems)
    OUTCOME_FORMAT.write(outcome, {})


def _problems(outcomes: list[Path]) -> str:
    """Return a list of the problems for the user, which is empty if there were none."""
    by_video = [one for path in outcomes for one in OUTCOME_FORMAT.read(path)["problems"].values()]
    lines = sorted(messages[0] for messages in by_video)
    if lines[_LISTED:]:
        lines[_LISTED:] = ["The rest are in the logs of `caption_shard`."]
    return "\n".join([f"Videos with problems: {len(by_video):,}.", *lines]) if lines else ""


def _retry_next_time(folder: Path, outcomes: list[Path]) -> None:
    for outcome in map(OUTCOME_FORMAT.read, outcomes):
        if outcome["problems"]:
            JobFiles.of(folder.parent, outcome["job"]).record.unlink(missing_ok=True)


def _videos(settings: CaptionSettings) -> list[Path]:
    return [Path(path).expanduser() for path in settings.videos]


def _captioner(
    job: Job,
    settings: CaptionSettings,
    device: str,
    detector: str | None,
    min_score: float | None = None,
) -> "VideoCaptioner":
    from vidgraph.captioning.boxes import BoxOptions
    from vidgraph.captioning.captioner import VideoCaptioner

    return VideoCaptioner(
        settings.model,
        device,
        server=settings.server,
        concurrency=settings.concurrency,
        prompt=settings.prompt,
        context=settings.context,
        hints=settings.hints,
        frames=settings.frames,
        check=settings.check,
        boxes=BoxOptions(detector, min_score=min_score) if detector else False,
        scenes=settings.scenes,
        window=settings.window,
        timeout=job.machine.decode_timeout,
        trust_code=settings.trust_code,
        mixed_precision=job.machine.compute.mixed_precision,
        lazy=True,
    )
