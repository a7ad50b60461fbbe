"""The videos of `vidgraph run captions`, and their shards."""

import os
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from importlib import metadata
from pathlib import Path

from vidgraph.cache.fingerprint import file_status
from vidgraph.captioning.shards import shard_number
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest
from vidgraph.settings.caption import CaptionSettings
from vidgraph.settings.config import CAPTIONS_FOLDER, Config


class CaptionPlan:
    """Building one reads nothing, so a run of other targets needs none of these videos."""

    def __init__(self, config: Config, results: Path) -> None:
        self.config, self.results, self.folder = config, results, results / CAPTIONS_FOLDER
        self.is_local = not config.caption.server  # The captioner runs in the job.
        self.needs_torch = self.is_local or config.caption.boxes or config.caption.check

    @property
    def is_light(self) -> bool:
        """Return whether the jobs can run in this Python. Plain `snakemake`'s may lack vidgraph."""
        return not self.needs_torch and any(metadata.distributions(name="vidgraph"))

    @property
    def settings(self) -> CaptionSettings:
        """Return the settings, with trust in any code that the run itself put in the model."""
        given = self.config.caption
        return replace(given, trust_code=True) if self.own_model else given

    @cached_property
    def own_model(self) -> Path | None:
        """Return the model's folder if this project's run makes it."""
        if not (self.is_local and (model := self.config.caption.model)):
            return None
        path = Path(os.path.relpath(Path(model).expanduser()))
        inside = Path(os.path.relpath(path, self.results))
        made = any(inside.parts[:2] == (name, "models") for name in self.config.datasets)
        return path if made and len(inside.parts) == 4 else None

    @property
    def model_status(self) -> str | None:
        """Return what changes when the files of a model folder from elsewhere do."""
        if not (self.is_local and (model := self.config.caption.model)) or self.own_model:
            return None
        files = sorted(filter(Path.is_file, Path(model).expanduser().glob("[!.]*")))
        return digest([[file.name, _status(file)] for file in files])

    @cached_property
    def shards(self) -> dict[str, str]:
        """Return the shards that hold a video, each with what changes when its videos do."""
        from vidgraph.captioning.inputs import common_folder, find_videos  # It needs numpy.

        if not (given := [Path(path).expanduser() for path in self.config.caption.videos]):
            raise VidgraphError(
                "There are no videos to caption. Name their folder in the config, "
                "as in `caption: {videos: footage}`."
            )
        videos, problems = find_videos(given)
        if problems:
            raise VidgraphError("\n".join(f"`caption.videos`: {one}" for one in problems.values()))
        root, by_shard = common_folder(given), defaultdict(list)
        for video in videos:
            by_shard[shard_number(video, root, self.config.shards)].append(video)
        return {
            f"{number:03d}": digest([[str(video), _status(video)] for video in own])
            for number, own in sorted(by_shard.items())
        }


def _status(path: Path) -> list[int | str] | None:
    try:
        return file_status(path)
    except OSError:  # A broken link, which its job will report.
        return None
