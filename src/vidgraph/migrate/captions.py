"""Takes over a caption folder of 0.2, which has a ledger for each output name.

A ledger holds only a digest of its options. So its captions are stored at once, for reading, and
get today's keys when a job with those options comes.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

from vidgraph.cache.fingerprint import content_hash, file_status
from vidgraph.captioning.backends.trained import folder_hash
from vidgraph.captioning.boxes import BoxOptions
from vidgraph.captioning.captioner import VideoCaptioner
from vidgraph.captioning.clips import Segment
from vidgraph.captioning.folder.results import ResultLog
from vidgraph.captioning.folder.store import Entry, FolderStore, Output, Owner
from vidgraph.captioning.inputs import holds_photos
from vidgraph.captioning.writers.drawn import FILM_SUFFIX, drawing_key
from vidgraph.captioning.writers.files import OutputFiles, Written
from vidgraph.captioning.writers.formats import FORMATS, View
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format, digest
from vidgraph.io.records import read_record
from vidgraph.migrate.fingerprint import fingerprint
from vidgraph.migrate.stale import misread_pixels
from vidgraph.predictions import GroundedWord, Prediction, labelled

LEDGER_FORMAT = Format("caption-ledger", 1)
LEDGERS = "[0-9a-f]" * 16 + ".json"
_DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
_SCORES = [0.015, 0.1, 0.25]  # The default thresholds of the detectors' families.
_WAITING = "legacy"  # The folder of ledgers that wait for their job.
_UNSEEN = "unseen-"  # With a fingerprint, it stands for the content of a video that is away.
_MISREAD = "misread-"  # Likewise for what 0.2 saw in place of the file. No file has that content.


@dataclass(frozen=True)
class _Ledger:
    video: str
    content: str  # The video's fingerprint.
    made_from: str  # A digest of that, the model and its options.
    notes: dict[str, Any]  # Each clip's caption by its times, and each one's boxes by a digest.
    finished_with: str  # A digest of the other options.
    segments: list[Any]  # Empty until the video is done.
    drawn: list[str]
    written: dict[str, list[str]] = field(default_factory=dict)  # By address from the folder.


def migrate_folder(store: FolderStore) -> None:
    """Turn the ledgers into today's records. A kill leaves the rest for the next time."""
    files = sorted(store.records.glob(LEDGERS))
    if files and not os.access(store.records, os.W_OK):
        raise VidgraphError(f"{store.path} is from 0.2, and is read-only. Open a copy of it.")
    for file in files:
        with store.lock():
            if ledger := read_record(file, LEDGER_FORMAT, _Ledger):
                _migrate(store, ledger, name_hash=file.stem)
                (store.records / _WAITING).mkdir(exist_ok=True)
                file.replace(store.records / _WAITING / file.name)
    if any(store.records.glob(f"results/{_UNSEEN}*")):
        for file, ledger in _waiting(store):
            with suppress(VidgraphError, OSError):  # It is still away.
                if fingerprint(video := _path(store, ledger.video)) == ledger.content:
                    _bind_unseen(store, ledger, file.stem, video)


def _waiting(store: FolderStore) -> Iterator[tuple[Path, _Ledger]]:
    for file in (store.records / _WAITING).glob("*.json"):
        if (ledger := read_record(file, LEDGER_FORMAT, _Ledger)) and ledger.video:
            yield file, ledger


def _migrate(store: FolderStore, ledger: _Ledger, name_hash: str) -> None:
    video, segments = _path(store, ledger.video), [*map(_segment, ledger.segments)]
    named = [one["video"] for one in (*ledger.segments, *ledger.notes.values())]
    label = named[0] if named else os.path.relpath(video)
    entry = Entry(store.relative(video), label, _UNSEEN + ledger.content)
    with suppress(VidgraphError, OSError):
        if ledger.video and fingerprint(video) == ledger.content:
            if _was_misread(video, ledger):
                entry.content = _MISREAD + ledger.content
            else:
                entry.status, entry.content = file_status(video), content_hash(video)
    # The second key marks the content for which the ledger was made.
    entry.result_key = digest([ledger.made_from, ledger.finished_with])
    results = store.results(entry.content)
    results[entry.result_key], results[ledger.made_from] = segments, []
    drawings: dict[Path, dict[str, list[str]]] = defaultdict(dict)
    for address, hashes in ledger.written.items():
        if address.endswith((".png", FILM_SUFFIX)):
            stem = _path(store, address.rsplit(".", 2)[0])
            drawings[stem][Path(address).name] = hashes
            continue
        view = _view(address, hashes[-1], labelled(segments, label))
        captions_hash = digest(view.render(segments)) if view else ""
        store.files.save(address, Written({address: hashes}, "", captions_hash))
        if view:
            entry.outputs[address] = Output(view, entry.content, entry.result_key)
        elif ledger.video:  # It shows an earlier result, and is left alone until the video changes.
            entry.outputs[address] = Output(View(address.rpartition(".")[2]), entry.content, "?")
    for stem, hashes_of in drawings.items():
        film = Path(f"{stem}{FILM_SUFFIX}")
        current = any(film == _path(store, address) for address in ledger.drawn)
        key = drawing_key(entry.content, segments) if current else ""
        if film.exists():
            OutputFiles(film.parent).save(film.name, Written(hashes_of, key, key))
    if ledger.video:
        other = store.entry(entry.path)  # One video may have had two names.
        entry.outputs |= other.outputs if other else {}
        entry.result_key = entry.result_key if segments else ""
        keep = other and other.result_key and (other.status or not entry.status)
        store.save(replace(other, outputs=entry.outputs) if other and keep else entry)
        store.save_owner(name_hash, Owner(entry.path, entry.content))


def _was_misread(video: Path, ledger: _Ledger) -> bool:
    if not (ledger.segments or ledger.notes):  # Perhaps it hung the decoder.
        return False
    return (video.is_dir() and holds_photos(video)) or bool(misread_pixels([video]))


def _path(store: FolderStore, address: str) -> Path:
    return Path(os.path.normpath(store.path.absolute() / address))


def _view(file: str, written: str, segments: list[Prediction]) -> View | None:
    """Find the view of these segments that gives the hash with which a file was written."""
    for view in (View(*pair) for pair in product(FORMATS, (False, True))):
        fits = sha256(view.render(segments).encode()).hexdigest() == written
        if fits and view.file_name(file.rpartition(".")[0]) == file:
            return view
    return None


def _segment(stored: dict[str, Any]) -> Prediction:
    objects = []
    for named in stored["objects"]:
        track = dict(named["track"])
        times = sorted([*track, *named["absent"]])
        boxes = [track.get(time, [0.0] * 4) for time in times]
        attention = [float(time == named["time"]) for time in times]
        about = named["word"], times, named["phrase"], named["score"]
        objects.append(GroundedWord(named["position"], named["word"], boxes, attention, *about))
    lacking = None if stored["unsupported"] is None else tuple(stored["unsupported"])
    start, end = stored["start"], stored["end"]
    return Prediction(stored["caption"], objects=objects, start=start, end=end, unsupported=lacking)


def rekey_results(
    store: FolderStore, captioner: VideoCaptioner, videos: Mapping[Path, Sequence[Segment] | None]
) -> None:
    """Give today's keys to the results that 0.2 made for these videos with these options."""
    if captioner.backend.options.server:  # 0.2 ran only local models, whatever their names.
        return
    files: dict[str, list[Path]] = defaultdict(list)
    for file, waiting in _waiting(store):
        files[waiting.content].append(file)
    if not files:
        return
    captions_key = _captions_key(captioner)
    boxes_key = _boxes_key(captioner, captioner.finder.options if captioner.finder else None)
    # Shots are cut otherwise now, so their captions must be found as a whole, whatever the boxes.
    usual = [_boxes_key(captioner, options) for options in (None, BoxOptions())]
    by_shots = {boxes_key, *usual} if captioner.cutting.scenes else set()
    for video, given in videos.items():
        with suppress(VidgraphError, OSError):  # The job names a bad video.
            for file in files.get(mark := fingerprint(video), ()):
                if not (ledger := read_record(file, LEDGER_FORMAT, _Ledger)):
                    continue
                _bind_unseen(store, ledger, file.stem, video)
                results = store.results(store.current_entry(video).content)
                if ledger.made_from == digest([mark, captions_key]) and ledger.made_from in results:
                    all_rekeyed = _rekey(ledger, results, captioner)
                    segments = [*map(_segment, ledger.segments)]
                    finished = segments and ledger.finished_with == digest([given, boxes_key])
                    if finished:
                        results.setdefault(captioner.result_key(given), segments)
                    if segments and ledger.finished_with in {digest([given, k]) for k in by_shots}:
                        plain = [*map(_without_detector, segments)]
                        results.setdefault(captioner.result_key(given, boxes=False), plain)
                    if finished and all_rekeyed:
                        file.unlink(missing_ok=True)


def _bind_unseen(store: FolderStore, ledger: _Ledger, name_hash: str, video: Path) -> None:
    """Give a video that was away during the migration its results, also at another path."""
    unseen, path = _UNSEEN + ledger.content, store.relative(_path(store, ledger.video))
    if store.owner(name_hash) != Owner(path, unseen):
        return
    content = _MISREAD + ledger.content if _was_misread(video, ledger) else content_hash(video)
    with store.lock():
        store.results(content).update(store.results(unseen))
        if (entry := store.entry(path)) and entry.content in (content, unseen):
            outputs = {file: replace(one, content=content) for file, one in entry.outputs.items()}
            store.save(replace(entry, content=content, outputs=outputs))
        store.save_owner(name_hash, Owner(path, content))


def _rekey(ledger: _Ledger, results: ResultLog, captioner: VideoCaptioner) -> bool:
    """Copy the ledger's steps that this captioner would make. Return whether those were all."""
    finder, keys = captioner.finder, []
    if finder:
        # Without a threshold of the user's, the digest has the detector's own.
        scores = _SCORES if finder.options.min_score is None else [finder.options.min_score]
        keys = [digest([finder.revision, finder.options.frames, score]) for score in scores]
    all_rekeyed = True
    for key, note in ledger.notes.items():
        segment = _segment(note)
        if re.fullmatch(r"[\d.]+-[\d.]+", key):
            results.setdefault(captioner.clip_key(*map(float, key.split("-"))), [segment])
        elif key in (digest([segment.start, segment.end, segment.caption, k]) for k in keys):
            results.setdefault(captioner.boxes_key(segment), [segment])
        else:
            all_rekeyed = False
    return all_rekeyed


def _without_detector(segment: Prediction) -> Prediction:
    if segment.unsupported is None:
        return segment
    return replace(segment, objects=[], unsupported=None)


def _identity(model: str) -> str:
    return folder_hash(folder) if (folder := Path(model).expanduser()).is_dir() else model


def _captions_key(captioner: VideoCaptioner) -> str:
    options = captioner.backend.options
    model = _identity(options.model or _DEFAULT_MODEL)
    return digest([model, options.prompt, options.frames, not options.mixed_precision])


def _boxes_key(captioner: VideoCaptioner, boxes: BoxOptions | None) -> str:
    found = boxes and vars(replace(boxes, detector=_identity(boxes.detector)))
    return digest([[*captioner.cutting], found])
