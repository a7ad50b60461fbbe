"""Brings a data set's results to today's layout, before the run plans.

Each step can be repeated, and the layout is recorded last, so a kill loses nothing.
"""

import sys
from itertools import chain
from pathlib import Path

from vidgraph.corpus.read import read_corpus
from vidgraph.corpus.splits import SPLITS_FILE, hashed_split
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, remove
from vidgraph.io.locks import locked
from vidgraph.migrate import aliases
from vidgraph.migrate.defaults import legacy_defaults
from vidgraph.migrate.origin import LAYOUT, LAYOUT_FILE, Origin
from vidgraph.project.overrides import OVERRIDES_FILE, record_overrides, with_overrides
from vidgraph.settings.yaml_file import Written, read_yaml
from vidgraph.workflow.dataset import DatasetPlan
from vidgraph.workflow.run_lock import use_results

_SNAPSHOT = Path("legacy", digest("0.1"))  # In kept/. Named as a key, so that `clean` lists it.


def migrate(plan: DatasetPlan, dry: bool) -> DatasetPlan:
    """Returns the plan that goes on from the stored results. A dry run migrates only in memory."""
    _keep_hashed_split(plan)
    try:
        if dry:
            return _migrate(plan, dry)
        _ = plan.corpus  # Data that can't be read leaves no folder behind.
        use_results(plan.root)
        with locked(plan.root / ".migrate.lock"):
            return _migrate(plan, dry)
    except ModuleNotFoundError as error:  # A plain Snakemake has none of our dependencies.
        raise VidgraphError(
            f"{plan.root} holds results of an earlier release, and migrating them needs "
            f"`{error.name}`. Install it in {sys.prefix}, or use `vidgraph run`."
        ) from error


def _migrate(plan: DatasetPlan, dry: bool) -> DatasetPlan:
    origin, snapshot = Origin.of(plan.root), plan.kept / _SNAPSHOT
    if not dry:
        origin.save(plan.root)  # The steps change the files that show it.
    if (layout := origin.layout) < LAYOUT:
        print(
            f"{plan.root} holds results of an earlier release. Its jobs may run once to migrate "
            "them, and repeat no sampling, extraction or training that was finished.",
            file=sys.stderr,
        )
        plan.hashes.save &= not dry
    # Every run takes these two steps: the first may have had other settings, or lacked some files.
    plan = _with_legacy_defaults(plan, origin, dry)
    if origin.oldest < 3:
        aliases.alias_files(plan, origin)
    if dry:
        return plan
    aliases.save(plan)
    if layout == 2:
        aliases.rekey_networks(plan)
    waiting = False
    if layout == 1 or snapshot.exists() or (plan.kept / "released").exists():
        from vidgraph.migrate.snapshot import take_over  # It needs h5py.

        waiting = take_over(plan, snapshot, layout)
    origin.layout = LAYOUT
    origin.save(plan.root)
    remove(snapshot / "stores" / "frames" if waiting else snapshot)
    return plan


def _keep_hashed_split(plan: DatasetPlan) -> None:
    """Gives the videos their legacy split if the corpus.json that shows it was deleted."""
    trained = any([*plan.kept.glob("trained/*"), *plan.root.glob("trained/*")])
    shown = any((plan.root / name).exists() for name in (SPLITS_FILE, LAYOUT_FILE, "corpus.json"))
    if trained and not (shown or plan.generated):
        skip = plan.config.on_bad_video == "skip"
        corpus = read_corpus(
            plan.config.data, need_videos=not plan.imported, skip_missing=skip, hashes=plan.hashes
        )
        plan.earlier_splits = {clip.video: hashed_split(clip.video) for clip in corpus.clips}


def _with_legacy_defaults(plan: DatasetPlan, origin: Origin, dry: bool) -> DatasetPlan:
    preset, path = (plan.config.preset or "").lower(), plan.root / OVERRIDES_FILE
    present = read_yaml(path) if path.exists() else Written({}, str(path))
    # The file is one preset's, so a run with another replaces it. What the user deleted stays so.
    owner = present.values.get("preset")
    written = {name: keys for name, keys in origin.recorded.items() if owner in (None, name)}
    origin.declined = sorted({*origin.declined, *chain(*written.values())} - present.lines.keys())
    settled = {*origin.declined, *written.get(preset, ())}
    settings = {k: v for k, v in legacy_defaults(plan.dataset, origin).items() if k not in settled}
    if not settings:
        return plan
    origin.recorded = {preset: [*written.get(preset, ()), *settings]}
    if not dry:
        record_overrides(path, plan.config.preset, settings)
    if news := [f"{k}={value}" for k, value in settings.items() if k not in present.lines]:
        print(
            f"The models of {plan.name} were trained under other defaults, which they keep: "
            f"{', '.join(news)}. "
            f"To train again with the new defaults, delete {path}{' after a run' if dry else ''}.",
            file=sys.stderr,
        )
    dataset = with_overrides(plan.dataset, Written(settings, str(path)))
    overridden = DatasetPlan(dataset, plan.root.parent, plan.hashes, plan.records)
    overridden.corpus = plan.corpus
    return overridden
