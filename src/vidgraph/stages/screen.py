"""Stops the run at bad videos, naming all of them, or leaves them out."""

import logging
from dataclasses import replace

from vidgraph.corpus.types import SPLITS, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import remove
from vidgraph.layout import Layout
from vidgraph.stages.shared import FAILURES_FORMAT

log = logging.getLogger(__name__)


def run(dataset: str, shards: tuple[str, ...], skip: bool) -> None:
    layout = Layout(dataset)
    corpus = Corpus.load(layout.corpus)
    by_shard = {shard: FAILURES_FORMAT.read(layout.failures(shard))["clips"] for shard in shards}
    failures = {clip: why for found in by_shard.values() for clip, why in found.items()}
    listing = "\n".join(f"  {why}" for why in sorted(set(failures.values())))
    if failures and not skip:
        for shard in (shard for shard, found in by_shard.items() if found):
            # So that the next run tries these clips again: a time limit or a release may change.
            remove(layout.store("index", shard))
            remove(layout.failures(shard))
        raise VidgraphError(
            f"{len(failures)} of the {len(corpus.clips)} clips of {dataset} can't be used:\n"
            f"{listing}\nFix them, or set `on_bad_video: skip` to go on without them."
        )
    if failures:
        retry = "To try videos again that have not changed, add `--forcerun decode`."
        log.warning("Leaving out %d clips:\n%s\n%s", len(failures), listing, retry)
    clips = tuple(clip for clip in corpus.clips if clip.id not in failures)
    usable = replace(corpus, clips=clips, left_out=corpus.left_out | failures)
    for split in SPLITS:
        if corpus.split(split) and not usable.split(split):
            raise VidgraphError(
                f"No usable clip of {dataset} is left in `{split}`. Fix or add some."
            )
    usable.save(layout.usable)
