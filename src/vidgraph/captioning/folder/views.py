"""Keeps each video's files in a caption folder current with its captions and corrections."""

from collections.abc import Sequence
from dataclasses import replace

from vidgraph.captioning.folder.corrections import Corrections
from vidgraph.captioning.folder.results import ResultLog
from vidgraph.captioning.folder.store import CORRECTIONS_FILE, Entry, FolderStore, Output, name_hash
from vidgraph.captioning.writers.formats import PAGE, View
from vidgraph.io.files import digest
from vidgraph.predictions import Prediction, labelled
from vidgraph.tables.names import clip_stem


def publish(
    store: FolderStore,
    entry: Entry,
    results: ResultLog,
    corrections: Corrections,
    name: str,
    new: Output,
) -> None:
    """Make a result the video's latest, give it a file named `name`, and update its other files.

    A file keeps showing the result that it was written for, until the video changes.
    An empty `result_key` says that this content got no captions, which removes the files.
    """
    with store.lock():
        now = store.entry(entry.path)
        if now is None or now.content != entry.content:
            return  # It has changed again, and another job has seen that.
        results.refresh()
        now.outputs = {
            file: one if one.content == now.content else replace(new, view=one.view)
            for file, one in _wanted(store, now).items()
        }
        now.name = name
        if new.result_key:
            is_page = new.view.format == PAGE
            now.outputs |= {} if is_page else {new.view.file_name(name): new}
            if is_page or not _has_more(results.get(now.result_key, []), results[new.result_key]):
                now.result_key, now.replaced, now.by_shots = new.result_key, "", new.view.readable
        _write_files(store, now, results, corrections)


def follow_corrections(store: FolderStore, corrections: Corrections) -> None:
    """Rewrite the files of each video whose corrections have changed."""
    for entry in store.captioned() if corrections.were_ever_made else ():
        if entry.corrections_key != corrections.key(entry):
            with store.lock():
                if (now := store.entry(entry.path)) and now.content == entry.content:
                    now.outputs = _wanted(store, now)
                    _write_files(store, now, store.results(now.content), corrections)


def add_format(store: FolderStore, corrections: Corrections, format: str) -> None:
    """Give every video a file of its latest captions in this format."""
    entries = store.captioned()
    names = store.names(entries)
    for entry in entries:
        view = View(format, entry.by_shots or any(o.view.readable for o in entry.outputs.values()))
        stems = [file.rpartition(".")[0] for file in entry.outputs]  # 0.2 stored no name.
        name = unreserved(entry.name or min(stems, default=clip_stem(names[entry.path])), view)
        if name != entry.name:
            name = store.claim_names(name, {entry.path: entry.content})[entry.path]
        if (owner := store.owner(name_hash(name))) and owner.path != entry.path:
            continue  # A copy of the video has taken over its files.
        output = Output(view, entry.content, entry.result_key)
        publish(store, entry, store.results(entry.content), corrections, name, output)


def unreserved(stem: str, view: View) -> str:
    """Return the stem, or another if its file would be taken for the corrections."""
    return f"{stem}-video" if view.file_name(stem).casefold() == CORRECTIONS_FILE else stem


def _wanted(store: FolderStore, entry: Entry) -> dict[str, Output]:
    """Return the entry's outputs, less those whose file a person has deleted."""
    return {
        file: one
        for file, one in entry.outputs.items()
        if file.casefold() != CORRECTIONS_FILE  # Version 0.2 could write it.
        and (one.content != entry.content or one.left_out or (store.path / file).exists())
    }


def _write_files(
    store: FolderStore, entry: Entry, results: ResultLog, corrections: Corrections
) -> None:
    shown = {
        file: corrections.kept(entry, segments)
        for file, one in entry.outputs.items()
        if (segments := results.get(one.result_key))
    }
    # Marked before it is removed and until it is back, a file is never taken for one deleted.
    entry.outputs |= {f: replace(entry.outputs[f], left_out=True) for f in shown if not shown[f]}
    store.save(entry)
    for file, one in entry.outputs.items():
        if kept := shown.get(file):
            unnamed = one.view.render(labelled(kept, ""))
            store.files.write(file, one.view.render(kept), captions_hash=digest(unnamed))
            entry.outputs[file] = replace(one, left_out=False)
        elif file in shown or not one.result_key:
            store.files.remove(file)
    store.save(replace(entry, corrections_key=corrections.key(entry)))


def _has_more(old: Sequence[Prediction], new: Sequence[Prediction]) -> bool:
    """Return whether `old` is `new` with boxes or a match, which a job need not take away."""

    def extras(segment: Prediction) -> set[str]:
        return {name for name in ("unsupported", "match") if getattr(segment, name) is not None}

    same = [(s.start, s.end, s.caption) for s in old] == [(s.start, s.end, s.caption) for s in new]
    return same and extras(old[0]) > extras(new[0])
