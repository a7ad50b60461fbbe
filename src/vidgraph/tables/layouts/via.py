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
_ATTRIBUTE = re.compile(r'(\w+)"*:\{"+aname"+:"+([^"]+)(?:[^{}]*options"*:\{([^}]*))?')
_OPTION = re.compile(r'([^",;\t]+)"*:"+([^"]+)')
_NO_SEGMENT = "Text that belongs to a box or to one frame is ignored"


def export(source: Source, columns: Columns) -> list[Entry] | None:
    """Read either CSV export: of all annotations, or of temporal segments only."""
    comments, header, _ = source.text.partition("# CSV_HEADER")
    entries = header and columns.text and with_header(source, Columns(("file_list", "metadata")))
    if not entries:
        return None
    attributes = {
        id_: {"aname": name, "options": dict(_OPTION.findall(options))}
        for id_, name, options in _ATTRIBUTE.findall(comments)
    }
    annotations = []
    for entry in entries:
        cells = entry.cells
        ends = [cells.get(f"temporal_segment_{end}") for end in ("start", "end")]
        times = ends if all(ends) else cells.get("temporal_coordinates", "").replace("[]", "")
        values = unpacked(cells.get("metadata", "").replace("{}", "") or {}, entry.place)
        if not isinstance(values, dict):
            raise VidgraphError(f"{entry.place}: `metadata` is not JSON. Export the file again.")
        in_one_frame = re.fullmatch(r"\[[\d.]+]", str(times))
        if cells.get("spatial_coordinates", "") in ("", "[]") and not in_one_frame:
            clip = {"video": cells.get("file_list"), "times": times}
            annotations.append(Annotation(entry.place, clip, _named(values, attributes)))
        else:
            source.remarks.append(_NO_SEGMENT)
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
    for id_, one in content["metadata"].items():
        if one["xy"] or len(one["z"]) == 1:
            source.remarks.append(_NO_SEGMENT)
            continue
        files = [content["file"][file]["fname"] for file in content["view"][one["vid"]]["fid_list"]]
        clip = {"video": files, "times": one["z"]}
        yield Annotation(f'{source.path}, "{id_}"', clip, _named(one["av"], content["attribute"]))


def _named(values: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Key the values by their attributes' names. VIA writes `_DEFAULT` where nothing was typed."""
    named = {}
    for id_, value in values.items():
        attribute = attributes.get(id_, {"aname": id_})
        if options := attribute.get("options"):  # Of a choice, it stores the options' ids.
            value = ",".join(options.get(option, option) for option in str(value).split(","))
        named[attribute["aname"] or id_] = "" if value == "_DEFAULT" else value
    return named
