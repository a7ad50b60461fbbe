"""The CSV exports and the project files of the VGG Image Annotator (VIA), version 3."""

import re
from collections.abc import Iterator
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import unpacked
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.fields import Annotation, captions_of
from vidgraph.tables.layouts.grids import with_header
from vidgraph.tables.layouts.source import Entry, Source

# A spreadsheet splits this comment's JSON into cells, and doubles or drops its quotes.
_ATTRIBUTE = re.compile(r'(\w+)"*:\{"+aname"+:"+([^"]+)')


def export(source: Source, columns: Columns) -> list[Entry] | None:
    """Read either CSV export: of all annotations, or of temporal segments only."""
    comments, header, _ = source.text.partition("# CSV_HEADER")
    entries = header and columns.text and with_header(source, Columns(("file_list", "metadata")))
    if not entries:
        return None
    names, annotations = dict(_ATTRIBUTE.findall(comments)), []
    for entry in entries:
        cells = entry.cells
        ends = [cells.get(f"temporal_segment_{end}") for end in ("start", "end")]
        times = ends if all(ends) else cells.get("temporal_coordinates", "").replace("[]", "")
        values = unpacked(cells.get("metadata", "").replace("{}", "") or {}, entry.place)
        if not isinstance(values, dict):
            raise VidgraphError(f"{entry.place}: `metadata` is not JSON. Export the file again.")
        if cells.get("spatial_coordinates", "") in ("", "[]"):
            clip = {"video": cells.get("file_list"), "times": times}
            annotations.append(Annotation(entry.place, clip, _named(values, names)))
        else:
            source.remarks.append("Text that belongs to a box is ignored")
    return captions_of(annotations, source, columns)


def project(source: Source, columns: Columns) -> list[Entry] | None:
    """Read a saved project, whose annotations name a view, which names the file."""
    parts = {"attribute", "file", "view", "metadata"}
    if not (columns.text and isinstance(source.json, dict) and parts <= source.json.keys()):
        return None
    try:
        annotations = list(_of_project(source))
    except (KeyError, TypeError, AttributeError) as error:
        raise VidgraphError(
            f"{source.path} is not as VIA saves a project. Save it again, or export it as CSV."
        ) from error
    return captions_of(annotations, source, columns)


def _of_project(source: Source) -> Iterator[Annotation]:
    content = source.json
    names = {id_: attribute["aname"] for id_, attribute in content["attribute"].items()}
    for id_, one in content["metadata"].items():
        if one["xy"]:
            source.remarks.append("Text that belongs to a box is ignored")
            continue
        files = [content["file"][file]["fname"] for file in content["view"][one["vid"]]["fid_list"]]
        clip = {"video": files, "times": one["z"]}
        yield Annotation(f'{source.path}, "{id_}"', clip, _named(one["av"], names))


def _named(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """Key the values by their attributes' names. VIA writes `_DEFAULT` where nothing was typed."""
    return {names.get(id_, id_): text for id_, text in values.items() if text != "_DEFAULT"}
