"""Label Studio's JSON export. Its JSON-MIN and CSV exports are plain tables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import holds_a_sentence
from vidgraph.tables.chosen import columns_named, quoted
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import is_about_text, key_of
from vidgraph.tables.layouts.fields import Annotation, captions_of
from vidgraph.tables.layouts.source import Entry, Source
from vidgraph.tables.lookalikes import say_which
from vidgraph.tables.names import clip_stem


def tasks(source: Source, columns: Columns) -> list[Entry] | None:
    """Read the text areas of each annotation that was not cancelled."""
    items = source.json if isinstance(source.json, list) else [source.json]
    if not (columns.text and any(_is_task(item, columns) for item in items)):
        return None
    annotations: list[Annotation] = []
    for number, task in enumerate(items, 1):
        place = f"{source.path}, task {number}"
        try:
            annotations += _of_task(task, place, source, columns)
        except (KeyError, TypeError, AttributeError) as error:
            raise VidgraphError(
                f"{place} is not as Label Studio writes one. Export the project again, as JSON."
            ) from error
    return captions_of(annotations, source, columns)


def _annotations(task: dict[str, Any]) -> Any:
    return task.get("annotations") or task.get("completions") or []


def _is_text_area(result: dict[str, Any]) -> bool:
    return key_of(result["type"]) == "textarea"


def _is_task(task: Any, columns: Columns) -> bool:
    """Captions that were imported as a task's data, and not rewritten, are a plain table."""
    try:
        results = [result for one in _annotations(task) for result in one["result"]]
        if columns.text not in columns.by_name([*task["data"]]):
            return bool(results)
        areas = [result["from_name"] for result in filter(_is_text_area, results)]
        if chosen := columns.chosen.names.get(columns.text):
            return any(columns_named(name, areas) for name in chosen)
        return not all(map(is_about_text, areas))  # A comment on a caption is none.
    except (KeyError, TypeError, AttributeError):
        return False


def _of_task(
    task: dict[str, Any], place: str, source: Source, columns: Columns
) -> Iterator[Annotation]:
    clip = _clip(task["data"], place, source, columns)
    kept = [one["result"] for one in _annotations(task) if not one.get("was_cancelled")]
    if not any(kept):
        yield Annotation(place, clip, {})
    for results in kept:
        # The results of one region share its id, and one of them has its times.
        regions: dict[str, dict[str, Any]] = defaultdict(dict)
        for result in results:
            regions[result.get("id", "")] |= result.get("value", {})
        said = {result.get("id", "") for result in filter(_is_text_area, results)}
        if any(regions[id_].keys() & {"start", "ranges"} for id_ in regions.keys() - said):
            source.remarks.append(
                "Regions of the timeline that have no text of their own are ignored"
            )
        for result in filter(_is_text_area, results):
            region = regions[result["id"]] if result.get("id") else result["value"]
            if region.keys() & {"x", "sequence", "points"}:
                source.remarks.append("Text that belongs to a box is ignored")
                continue
            if "ranges" in region and not columns.chosen.lacks("times"):
                raise VidgraphError(
                    f"{place}: a caption's timeline counts frames, and the export has no frame "
                    "rate. Give the captions in a table, with `start` and `end` in seconds. If "
                    f"they describe whole videos, use {say_which('times=')}."
                )
            times = {key: region[key] for key in ("start", "end") if key in region}
            yield Annotation(place, clip | times, {result["from_name"]: result["value"]["text"]})


def _clip(data: dict[str, Any], place: str, source: Source, columns: Columns) -> dict[str, Any]:
    """Return a task's data but its texts, to be read as columns. Any key may hold the video."""
    found = columns.by_name(keys := list(data))
    roles = {keys[at]: role for role, own in found.items() for at in own}
    texts = [
        key
        for key, value in data.items()
        if roles.get(key) == columns.text
        or (key not in roles and holds_a_sentence(value) and not _is_media(str(value)))
    ]
    if texts:
        source.remarks.append(
            f"Texts that were imported with the tasks are ignored: {quoted(texts)}"
        )
    clip = {key: value for key, value in data.items() if key not in texts}
    media = [text for text in map(str, data.values()) if _is_media(text)]
    if "video" not in found and len(set(media)) != 1:
        raise columns.missing("video", keys, [list(data.values())], place)
    return clip if "video" in found else clip | {"video": media[0]}


def _is_media(address: str) -> bool:
    """Tell by the extension. A signed URL has a query after it, and a local file is the query."""
    return any(clip_stem(name) != name for name in address.split("?"))
