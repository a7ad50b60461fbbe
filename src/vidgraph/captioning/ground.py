"""Finds boxes for captions that exist already: what `vidgraph ground` does."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.boxes import BoxFinder
from vidgraph.captioning.check import Checker, with_match
from vidgraph.captioning.inputs import without_drawings
from vidgraph.captioning.names import distinct_names
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.progress import Progress
from vidgraph.captioning.writers.drawn import draw
from vidgraph.captioning.writers.files import check_writable
from vidgraph.captioning.writers.formats import PAGE, View
from vidgraph.captioning.writers.stdout import Printer
from vidgraph.corpus.annotations import stop_on
from vidgraph.corpus.locate import VideoFolder, locate
from vidgraph.corpus.read import inspect_annotations
from vidgraph.corpus.text import caption_fault
from vidgraph.errors import VidgraphError
from vidgraph.predictions import Prediction
from vidgraph.tables.chosen import Chosen
from vidgraph.tables.names import clip_stem
from vidgraph.tables.table import Row
from vidgraph.video.index import span_of
from vidgraph.video.probe import index_video
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)
Rows = dict[int, Row]  # By their number in the table.
_HINTS = 20  # Finding the closest name reads every name, so only the first few faults get one.


def ground_table(
    table: Path,
    columns: Chosen,
    videos: Path,
    finder: BoxFinder,
    checker: Checker | None,
    view: View,
    drawings: Path | None,
    timeout: float,
) -> Problems:
    """Print an entry for each row, in the table's order, as soon as those before it are done."""
    if not videos.is_dir():
        raise VidgraphError(f"{videos} is not a folder. Give --videos the videos' own.")
    folder, problems = without_drawings(videos), Problems()
    by_video: dict[Path, Rows] = defaultdict(dict)
    for number, row in enumerate(_rows(table, columns, folder)):
        with problems.log_and_skip(table):
            video = _video_of(row, folder, hint=len(problems.get(table, ())) < _HINTS)
            by_video[video][number] = row
    if not by_video:
        return problems
    check_writable(drawings)
    finder.load()
    if checker:
        checker.load()
    stems = {video: clip_stem(str(video.relative_to(videos))) for video in by_video}
    names = distinct_names(stems) if drawings else {}
    splits = {video: rows[min(rows)]["split"] for video, rows in by_video.items()}
    coming = sorted(((n, video) for video, rows in by_video.items() for n in rows), reverse=True)
    ready: dict[int, Prediction | None] = {}
    with (
        DecoderProcess(timeout) as decoder,
        Printer(view, decoder, videos, splits) as printer,
        Progress(len(by_video)) as progress,
    ):
        try:
            for video, rows in by_video.items():
                done: dict[int, Prediction] = {}
                with problems.log_and_skip(video):
                    done = _grounded(finder, checker, decoder, video, rows, problems)
                    if done and view.format == PAGE:
                        printer.add(video, [*done.values()])
                    if done and drawings:
                        stem = drawings / names[video]
                        draw(decoder, video, content_hash(video), [*done.values()], stem)
                with progress.finishing(video):
                    if view.format != PAGE:
                        ready |= dict.fromkeys(rows) | done
                    while coming and coming[-1][0] in ready:
                        number, owner = coming.pop()
                        printer.add(owner, [*filter(None, [ready.pop(number)])])
        finally:  # After Ctrl-C, the rows that waited for an earlier one.
            for number, owner in reversed(coming):
                if segment := ready.get(number):
                    printer.add(owner, [segment])
    return problems


def _grounded(
    finder: BoxFinder,
    checker: Checker | None,
    decoder: DecoderProcess,
    video: Path,
    rows: Rows,
    problems: Problems,
) -> dict[int, Prediction]:
    """Return one video's rows with their boxes. A row with bad times is left out."""
    index, given = decoder.call(index_video, video), {}
    for number, row in rows.items():
        with problems.log_and_skip(video):
            start, end = row.seconds("start"), row.seconds("end")
            try:
                end = round(span_of(video, index, start, end).end, 3)
            except VidgraphError as error:
                raise VidgraphError(f"{row.place}: {error}") from error
            given[number] = Prediction(
                row["caption"], video=row["video"], start=start or 0.0, end=end
            )
    found = dict(finder.with_boxes(decoder, video, index, [*given.values()]))
    for place, match in (
        checker.matches(decoder, video, index, [*given.values()]) if checker else ()
    ):
        found[place] = with_match(found[place], match)
    return {number: found[place] for place, number in enumerate(given)}


def _rows(table: Path, chosen: Chosen, folder: VideoFolder) -> Sequence[Row]:
    """Return the table's rows. For a public data set, make a row of each caption."""
    read = inspect_annotations(table, chosen=chosen, videos=folder)
    chosen.check_used(table)
    log.info("%s", "\n".join(read.corpus.reading))
    if read.rows:
        return read.rows
    stop_on(read.problems)
    files, rows = locate(read, folder).files, []
    for clip in read.corpus.clips:
        video = (
            os.path.relpath(files[clip.video], folder.folder) if clip.video in files else clip.video
        )
        cells = {
            "video": video,
            "split": clip.split,
            "start": str(clip.start or ""),
            "end": str(clip.end or ""),
        }
        rows += [Row(f"{table}, {clip.id}", cells | {"caption": c.text}) for c in clip.captions]
    return rows


def _video_of(row: Row, folder: VideoFolder, hint: bool) -> Path:
    if fault := caption_fault(row["caption"]):
        raise VidgraphError(f"{row.place}: {fault}")
    if not (names := folder.matches(row["video"])):
        near = folder.hint(row["video"]) if hint else ""
        raise VidgraphError(
            f'{row.place}: no video "{row["video"]}" in {folder.folder}/{near}. '
            "Fix the name, or add the file."
        )
    if len(names) > 1:
        raise VidgraphError(
            f'{row.place}: "{row["video"]}" fits both {names[0]} and {names[1]}. '
            "Write its folder and extension too."
        )
    return folder.folder / names[0]
