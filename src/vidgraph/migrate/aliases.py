"""Records the legacy fingerprint of each file as an alias, so that its results stay found.

A fingerprint stands only for the first content that is seen with it, so any later edit is noticed.
"""

import re
from contextlib import suppress
from pathlib import Path

from vidgraph.cache.file_keys import ALIASES_FILE, ALIASES_FORMAT
from vidgraph.cache.kept import link_once
from vidgraph.corpus.locate import files_under
from vidgraph.errors import VidgraphError
from vidgraph.features.importers import WEIGHTS_NAME, imported_files
from vidgraph.io.files import Format
from vidgraph.io.picture_clips import is_picture
from vidgraph.migrate.fingerprint import fingerprint
from vidgraph.migrate.origin import Origin
from vidgraph.migrate.stale import edited_files, misread_pixels, misread_videos
from vidgraph.workflow.dataset import DatasetPlan

FIRST_WEIGHTS_FORMAT = Format("release-weights", 1)
REFRAMED = "-reframed"  # 0.2 added this to the fingerprint of a video that 0.1 misread.
_STORED_KEY = re.compile(f"[0-9a-f]{{16}}(?:{REFRAMED})?".encode())
_STALE = "stale"  # In place of a content hash, so that no content takes that key.


def alias_files(plan: DatasetPlan, origin: Origin) -> None:
    """Aliases the files that are new to the record, but not those whose results are stale."""
    first = origin.layout < 3 or not (plan.kept / ALIASES_FILE).exists()
    if plan.imported:
        _alias_release(plan, first)
    elif not plan.generated:
        _alias_videos(plan, probe=origin.oldest == 1)
    if not first:
        return
    generated = [plan.root / "generated", *plan.kept.glob("generated/*/")]
    generated += plan.kept.glob("released/generated/")
    files = [(path.stem, path) for one in generated for path in one.glob("videos/*.mp4")]
    if any(plan.root.glob("[kn]*/**/relation-examples*")):
        folders = [one / "relations" for one in generated]
        folders += [] if plan.generated else [Path(plan.config.relations.folder).expanduser()]
        files += [(path.name, path) for one in folders for path in _pictures_in(one)]
    for name, path, content in _unseen(plan, files):
        _alias(plan, name, content, fingerprint(path))


def save(plan: DatasetPlan) -> None:
    path, content = plan.kept / ALIASES_FILE, {"files": plan.file_keys.aliases}
    if not path.exists() or ALIASES_FORMAT.read(path) != content:
        ALIASES_FORMAT.write(path, content)


def rekey_networks(plan: DatasetPlan) -> None:
    """Files the extractors that 0.2 trained under their videos' aliases, with any suffix."""
    legacy = DatasetPlan(plan.dataset, plan.root.parent, plan.hashes)
    for keys in legacy.file_keys.aliases.values():
        keys.update({content: key.removesuffix(REFRAMED) for content, key in keys.items()})
    for stage in {plan.networks.extractor(stage).trained_as for stage in plan.networks.used}:
        if stage and (old := legacy.networks.kept(stage)).exists():
            link_once(old, plan.networks.kept(stage))


def _alias_release(plan: DatasetPlan, first: bool) -> None:
    files = [*imported_files(plan.config.release).values()]
    # Files may have been added between imports, so only the last one's time is evidence.
    made = [part.stat().st_mtime for part in _parts(plan, "regions")] if first else []
    edited = edited_files(dict.fromkeys(files, max(made)), files) if made else set()
    for name, path, content in _unseen(plan, [(path.name, path) for path in files]):
        _alias(plan, name, content, fingerprint(path), path in edited)
    # The stores of the first weights that were imported don't name them.
    note = plan.kept / "first-release-weights.json"
    weights = FIRST_WEIGHTS_FORMAT.read(note)["weights"] if note.exists() else plan.release_weights
    if weights:
        plan.file_keys.aliases.setdefault(WEIGHTS_NAME, {weights: ""})


def _alias_videos(plan: DatasetPlan, probe: bool) -> None:
    """Aliases those whose fingerprint is in the index. `probe` finds the ones that 0.1 misread."""
    videos = [(video, Path(file)) for video, file in plan.corpus.files.items()]
    if not (unseen := _unseen(plan, videos)):
        return
    indexed, keys = _indexed(plan), {}
    for _, path in videos:
        with suppress(VidgraphError):  # Its job says why it is unreadable.
            key = fingerprint(path)
            keys[path] = key + REFRAMED if key + REFRAMED in indexed else key
    made = {path: indexed[key] for path, key in keys.items() if key in indexed}
    known = [path for _, path, _ in unseen if path in made]
    stale = edited_files(made, known) | misread_pixels(known)
    if probe:
        stale |= misread_videos([path for path in known if not keys[path].endswith(REFRAMED)])
    for name, path, content in unseen:
        _alias(plan, name, content, keys[path] if path in made else content, path in stale)


def _unseen(plan: DatasetPlan, files: list[tuple[str, Path]]) -> list[tuple[str, Path, str]]:
    """Returns the name, path and content hash of each readable file that the record lacks."""
    hashes, aliases = plan.hashes.of_videos(str(path) for _, path in files), plan.file_keys.aliases
    readable = [(name, path, content) for name, path in files if (content := hashes[str(path)])]
    return [(name, path, one) for name, path, one in readable if one not in aliases.get(name, ())]


def _alias(plan: DatasetPlan, name: str, content: str, key: str, stale: bool = False) -> None:
    known = plan.file_keys.aliases.setdefault(name, {})
    if stale:
        known[_STALE] = key
    known.setdefault(content, content if key in known.values() else key)


def _parts(plan: DatasetPlan, store: str) -> list[Path]:
    folders = ("stores", "kept", "kept/released/stores")
    return [part for name in folders for part in (plan.root / name / store).rglob("[!.]*.h5")]


def _indexed(plan: DatasetPlan) -> dict[str, float]:
    """Returns when each key was first indexed. It searches bytes: a plain Snakemake has no h5py."""
    dated = sorted(((part.stat().st_mtime, part) for part in _parts(plan, "index")), reverse=True)
    return {key.decode(): t for t, part in dated for key in _STORED_KEY.findall(part.read_bytes())}


def _pictures_in(folder: Path) -> list[Path]:
    names = files_under(folder, hidden=True) if folder.is_dir() else ()
    return [folder / name for name in names if is_picture(name)]
