"""A served model's captions of the validation and test splits."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from vidgraph.cache.keys import made_from
from vidgraph.cache.store import Store
from vidgraph.captioning.captioner import VideoCaptioner
from vidgraph.captioning.clips import Task
from vidgraph.captioning.folder.results import ResultLog
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError, listed
from vidgraph.io.files import remove
from vidgraph.predictions import Prediction, save_predictions
from vidgraph.settings.served import ServedSettings
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.workflow.job import Job, file_keys

log = logging.getLogger(__name__)


def predict_served(
    job: Job,
    settings: ServedSettings,
    root: Path,
    kept: Path,
    corpus: Path,
    indexes: list[Path],
    val: Path,
    test: Path,
) -> None:
    """Caption the clips as `vidgraph caption --server` does. `kept` holds every answer so far."""
    captioner = VideoCaptioner(
        settings.served_model,
        server=settings.server,
        concurrency=settings.concurrency,
        prompt=settings.prompt,
        hints=False,  # Every other row of the tables sees one clip at a time.
        frames=settings.frames,
        timeout=job.machine.decode_timeout,
        lazy=True,
    )
    if job.repeat:
        remove(kept / ".vidgraph")  # The server may have another model by now.
    captioner.check(kept)
    usable, index, current = Corpus.load(corpus), Store(indexes), file_keys(root)
    by_video: dict[str, list[Clip]] = defaultdict(list)
    for clip in (*usable.split("val"), *usable.split("test")):
        by_video[clip.video].append(clip)

    def answers(video: str) -> ResultLog:
        return ResultLog(kept / f"{made_from(index.key(video))}.jsonl")

    def key_of(clip: Clip) -> str:
        timeline = VideoIndex.from_arrays(index[clip.video])
        span = span_of(Path(usable.files[clip.video]), timeline, clip.start, clip.end)
        return captioner.clip_key(clip.start or 0, span.end)

    keys = {clip.id: key_of(clip) for clips in by_video.values() for clip in clips}
    left: dict[str, list[Clip]] = {}
    for video, clips in by_video.items():
        known = () if job.repeat else answers(video)
        if missing := [clip for clip in clips if keys[clip.id] not in known]:
            left[video] = missing

    def tasks() -> Iterator[Task]:
        for video, clips in left.items():
            path, cache = Path(usable.files[video]), answers(video)
            if not path.exists() or current.of(path, video) != made_from(index.key(video)):
                raise VidgraphError(
                    f"{path} has gone or changed since the run was planned. "
                    "Run the same command again; finished work is kept."
                )
            if job.repeat:
                cache.data.clear()  # The file keeps an old answer until a new one replaces it.
            yield Task(path, [(clip.start, clip.end) for clip in clips], cache)

    log.info("Captioning %d of %d clips", sum(map(len, left.values())), len(keys))
    with closing(captioner.run(tasks())) as finished:
        for number, done in enumerate(finished, 1):
            for problem in done.problems:
                log.warning("%s", problem)
            if number % max(len(left) // 20, 10) == 0:
                log.info("%d of %d videos are done", number, len(left))

    said: dict[str, str] = {}
    for video, clips in by_video.items():
        cache = answers(video)
        said |= {c.id: cache[keys[c.id]][0].caption for c in clips if keys[c.id] in cache}
    if refused := [clip for clip in keys if clip not in said]:
        if not said:
            raise VidgraphError(f"{settings.server} captioned no clip. The reasons are above.")
        log.warning(
            "%d of %d clips got no caption, and score 0: %s. To ask for them again, delete %s "
            "and give it to `vidgraph run` as a target.",
            *(len(refused), len(keys), listed(refused), test),
        )
    for split, path in {"val": val, "test": test}.items():
        save_predictions(path, {c.id: Prediction(said.get(c.id, "")) for c in usable.split(split)})
