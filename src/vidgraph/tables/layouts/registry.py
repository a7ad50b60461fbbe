"""The layouts of a table of captions. The first that fits a file's content reads it.

A new one is a function and a line here. It then serves `check`, `score`, `ground` and a run.
In every layout a record may nest its captions, as a chat or as objects: see `nested.py`.
"""

from vidgraph.tables.layouts import (
    elan,
    grids,
    json_files,
    label_studio,
    line_pairs,
    parquet,
    text_files,
    via,
    workbooks,
)
from vidgraph.tables.layouts.source import Layout

LAYOUTS = {
    "xlsx": Layout("an Excel workbook", workbooks.sheets),
    "parquet": Layout("Parquet", parquet.rows),
    "subtitles": Layout("subtitles", text_files.cues, headed=False, of_one_video=True),
    "label-studio": Layout("Label Studio's JSON", label_studio.tasks, headed=False),
    "via-project": Layout("a project of VIA", via.project, headed=False),
    "json-sidecar": Layout(
        "JSON for the video of its name", json_files.of_one_video, of_one_video=True
    ),
    "json-lines": Layout("JSON Lines", json_files.lines),
    "json-list": Layout("a JSON list", json_files.plain_list),
    "json-columns": Layout("JSON, column by column", json_files.by_column),
    "json-object": Layout("one JSON object", json_files.one_object),
    "coco": Layout("COCO's JSON", json_files.coco),
    "json-splits": Layout("JSON with a key for each split", json_files.by_split),
    "json-wrapped": Layout("a JSON list under a key", json_files.wrapped_list),
    "json-names": Layout("JSON with a key for each video", json_files.by_video),
    "via": Layout("VIA's CSV", via.export, headed=False),
    "elan": Layout("ELAN's text, a column for each tier", elan.tier_columns, headed=False),
    "elan-rows": Layout("ELAN's text, a row for each annotation", elan.tier_rows, headed=False),
    "delimited": Layout("delimited text", grids.with_header),
    "flickr": Layout("Flickr's numbered lines", grids.flickr_tokens, headed=False),
    "headerless": Layout("lines of a name, a tab and a caption", grids.headerless, headed=False),
    "line-pairs": Layout("a list of captions", line_pairs.rows, headed=False),
}
# Any text would fit it, so it is for the files that a folder shows to be such.
SIDECAR = Layout("a text file for each video", text_files.sidecar, headed=False, of_one_video=True)
# An export of ELAN is named for its video too.
SIDECARS = (LAYOUTS["elan"], LAYOUTS["elan-rows"], SIDECAR)
