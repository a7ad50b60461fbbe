"""From annotations and videos to sampled frames."""

import json
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vidgraph.cache.kept import is_kept, keep
from vidgraph.cache.keys import feature_key
from vidgraph.cache.pool import Pool
from vidgraph.cache.store import StoreFile
from vidgraph.cache.store_writer import kept_entries
from vidgraph.corpus.types import CORPUS_FORMAT, SPLITS, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format, atomic, remove
from vidgraph.settings.data import MotionRun, SamplingSettings, ShapesSettings
from vidgraph.weights.network_folder import NetworkRecord, folder_digest
from vidgraph.workflow.job import Job, file_keys
from vidgraph.workflow.params import Annotations, FrameReader, Shard

FAILURES_FORMAT = Format("failures", 1)
log = logging.getLogger(__name__)


def generate(job: Job, shapes: ShapesSettings, kept: Path, folder: Path) -> None:
    def make(path: Path) -> None:
        from vidgraph.corpus.shapes.generate import generate

        with atomic(path) as draft:
            generate(draft, shapes)
            corpus = Corpus.load(draft / "corpus.json")
            files = {
                v: file.replace(str(draft), str(folder), 1) for v, file in corpus.files.items()
            }
            replace(corpus, files=files).save(draft / "corpus.json")

    keep(kept, shapes, make, folder, job.repeat)


def corpus(annotations: Annotations | None, corpus: Path, generated: Path | None = None) -> None:
    """As the plan read them, whatever has happened to the files since."""
    if generated:
        Corpus.load(generated / "corpus.json").save(corpus)
    elif annotations:
        CORPUS_FORMAT.write(corpus, json.loads(annotations.text))
    read = Corpus.load(corpus)
    counts = ", ".join(f"{len(read.split(split)):,} {split}" for split in SPLITS)
    log.info("Clips: %s. Read from %s", counts, read.source)


def decode(job: Job, clips: Shard, root: Path, pool: Pool, timings: Path) -> None:
    from vidgraph.video.shards import decode_shard

    timeout = job.machine.decode_timeout
    decode_shard(clips.files, timings, timeout, job.pool(pool), clips.fingerprints, file_keys(root))


def sample(
    job: Job,
    clips: Shard,
    root: Path,
    sampling: SamplingSettings,
    window: MotionRun | None,
    pool: Pool,
    readers: dict[str, FrameReader],
    trainers: dict[str, Path],
    timings: Path,
    frames: Path,
    failures: Path | None = None,
) -> None:
    from vidgraph.video.shards import sample_shard

    pool, timeout = replace(job.pool(pool), keeps=not readers), job.machine.decode_timeout
    unneeded = partial(_already_extracted, job, readers, trainers) if readers else None
    sample_shard(
        clips.files,
        clips.clips,
        timings,
        frames,
        sampling,
        window,
        timeout,
        pool,
        unneeded,
        file_keys(root),
    )
    if failures:
        record_failures([frames], failures)


def _already_extracted(
    job: Job,
    readers: dict[str, FrameReader],
    trainers: dict[str, Path],
    frames: dict[str, Any],
    keys: dict[str, str],
) -> set[str]:
    """The clips for which every job of this run that reads frames will find its result kept."""
    from vidgraph.features.shards import store_settings

    coming = job.scheduled.keys() & {*readers, *trainers}
    if not coming or job.repeat or any(job.scheduled[rule] for rule in coming):
        return set()
    if not all(is_kept(trainers[rule]) for rule in coming & trainers.keys()):
        return set()
    done = set(keys)
    for stage in coming & readers.keys():
        reader = readers[stage]
        if reader.record:
            record = NetworkRecord.load(reader.record)
        elif (folder := reader.trained) and is_kept(folder):
            record = NetworkRecord(stage, folder, folder_digest(folder), False, reader.settings)
        else:
            return set()
        entries = kept_entries(reader.pool, store_settings(record, frames))
        done = {clip for clip in done if (clip, feature_key(keys[clip])) in entries}
    return done


def record_failures(stores: Iterable[Path], path: Path) -> None:
    """Apart from the stores, since frames may be dropped before anyone asks."""
    failures = {clip: why for store in stores for clip, why in StoreFile(store).failures.items()}
    FAILURES_FORMAT.write(path, {"clips": failures})


def screen(
    dataset: str,
    skip: bool,
    corpus: Path,
    failures: list[Path],
    indexes: list[Path],
    usable: Path,
) -> None:
    """Stops the run at bad videos, naming all of them, or leaves them out."""
    whole = Corpus.load(corpus)
    by_shard = [FAILURES_FORMAT.read(path)["clips"] for path in failures]
    bad = {clip: why for found in by_shard for clip, why in found.items()}
    listing = "\n".join(f"  {why}" for why in sorted(set(bad.values())))
    if bad and not skip:
        for shard in (shard for shard, found in enumerate(by_shard) if found):
            # So that the next run tries these clips again: a time limit or a release may change.
            remove(indexes[shard])
            remove(failures[shard])
        raise VidgraphError(
            f"{len(bad)} of the {len(whole.clips)} clips of {dataset} can't be "
            f"used:\n{listing}\nFix them, or set `on_bad_video: skip` to continue without them."
        )
    if bad:
        retry = "To try videos again that have not changed, add `--forcerun decode`."
        log.warning("Leaving out %d clips:\n%s\n%s", len(bad), listing, retry)
    clips = tuple(clip for clip in whole.clips if clip.id not in bad)
    left = replace(whole, clips=clips, left_out=whole.left_out | bad)
    for split in SPLITS:
        if whole.split(split) and not left.split(split):
            raise VidgraphError(
                f"No usable clip of {dataset} is left in `{split}`. Fix or add some."
            )
    left.save(usable)
