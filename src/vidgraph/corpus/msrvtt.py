"""MSR-VTT: its own `*_videodatainfo.json` files, and the tables into which others have put them."""

import re
from collections import defaultdict
from pathlib import Path

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec, expecting_layout
from vidgraph.corpus.folders import read_tables
from vidgraph.corpus.text import caption_fault
from vidgraph.corpus.types import SPLITS, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.tables.columns import Columns
from vidgraph.tables.names import video_stem

SIZES = {"train": 6513, "val": 497, "test": 2990}  # The clips are numbered in this order.
_SPLIT_NAMES = {"train": "train", "validate": "val", "val": "val", "test": "test"}
_RETRIEVAL_CLIPS = 1000
_BY_NUMBER = "The split is MSR-VTT's own, by number: 0 to 6512, 6513 to 7009, and 7010 to 9999."
_CUT = "Times are ignored: they refer to the YouTube source, and the clips are cut already."
_COLUMNS = 'Columns: video = "video_id"; caption = "caption". Ignored: all others.'
Captions = dict[str, list[Caption]]


def read_msrvtt(files: AnnotationFiles) -> Annotations:
    problems: list[str] = []
    if files["json"]:
        splits, captions = _own_files(files, problems)
        reading = files.reading("MSR-VTT's own JSON", _COLUMNS)
    else:
        splits, (captions, reading) = {}, _tables(files, problems)
    numbered = {name: _split_of(name) for name in captions}
    # CLIP4Clip's copy marks every clip `train`.
    by_number = set(splits.values()) <= {"train"} and all(numbered.values())
    splits = numbered if by_number else splits
    reading += [_CUT, _BY_NUMBER if by_number else 'The split is from "split".']
    clips = [Clip(name, name, splits[name], tuple(texts)) for name, texts in captions.items()]
    clips.sort(key=lambda clip: (SPLITS.index(clip.split), len(clip.id), clip.id))
    source = f"MSR-VTT ({', '.join(path.name for paths in files.parts.values() for path in paths)})"
    corpus = Corpus(tuple(clips), source, reading=tuple(reading))
    notes = [
        f"{files.path} has {found:,} of MSR-VTT's {size:,} {split} clips, so scores on them are "
        "not comparable with published ones."
        for split, size in SIZES.items()
        if by_number and 0 < (found := len(corpus.split(split))) < size
    ]
    return Annotations(corpus, problems, notes, fixed_names=True)


def _split_of(name: str) -> str:
    """Empty if the name is not one of MSR-VTT's."""
    if not (found := re.fullmatch(r"video(0|[1-9]\d{0,3})", name)):
        return ""
    number = int(found[1]) - SIZES["train"]
    return "train" if number < 0 else "val" if number < SIZES["val"] else "test"


def _own_files(files: AnnotationFiles, problems: list[str]) -> tuple[dict[str, str], Captions]:
    splits: dict[str, str] = {}
    captions: Captions = defaultdict(list)
    for path in files["json"]:
        content = files.json(path)
        with expecting_layout(path, "MSR-VTT"):
            for video in content["videos"]:
                name, split = video["video_id"].strip(), video["split"]
                if name in splits:
                    raise VidgraphError(
                        f"{path}: {name} is listed twice. Keep only train_val_videodatainfo.json "
                        "and test_videodatainfo.json in the folder."
                    )
                if split not in _SPLIT_NAMES:
                    raise ValueError(f"{name} has the split {split!r}")
                splits[name] = _SPLIT_NAMES[split]
            for number, sentence in enumerate(content["sentences"], 1):
                name, text = sentence["video_id"].strip(), sentence["caption"].strip()
                unlisted = None if name in splits else "it is not under `videos`. Add it there."
                if fault := unlisted or caption_fault(text):
                    problems.append(f"{path}, sentence {number} ({name}): {fault}")
                else:
                    captions[name].append(Caption(text))
    problems += [
        f"{files.path}: {name} has no caption. Use the file that includes its sentences."
        for name in splits
        if name not in captions
    ]
    return splits, captions


def _tables(files: AnnotationFiles, problems: list[str]) -> tuple[Captions, list[str]]:
    """Hugging Face's lists of 7,000 and of 9,000 clips overlap, so a clip may come twice."""
    captions: Captions = {}
    reading: list[str] = []
    for path in (path for paths in files.parts.values() for path in paths):
        columns = Columns(("video", "caption"), chosen=files.chosen)
        table, own = read_tables(path, {"table": [path]}, columns), defaultdict(list)
        for row in table.rows:
            if not _split_of(name := video_stem(row["video"])):
                raise VidgraphError(
                    f'{row.place}: "{row["video"][:40]}" is not a clip of MSR-VTT. Give its '
                    f"{READER.expected}, or set `kind: table` for a table of your own."
                )
            if fault := caption_fault(row["caption"]):
                problems.append(f"{row.place}: {fault}")
            else:
                own[name].append(Caption(row["caption"]))
        _refuse_retrieval_file(path, own)
        problems += [
            f"{path}: {name} has other captions in an earlier file. Keep one of the files."
            for name in own
            if captions.get(name, own[name]) != own[name]
        ]
        captions, reading = captions | own, reading + table.reading
    return captions, reading


def _refuse_retrieval_file(path: Path, captions: Captions) -> None:
    suspect = len(captions) == _RETRIEVAL_CLIPS or re.search("1k|jsfusion", path.name, re.I)
    if suspect and {*map(_split_of, captions)} == {"test"} and len(captions) <= _RETRIEVAL_CLIPS:
        raise VidgraphError(
            f"{path} is MSR-VTT's 1,000-clip test file for retrieval. Captioning is tested on all "
            "2,990 test clips, with 20 captions each. Remove it, and use a file that has them, "
            "such as MSR_VTT.json or MSRVTT_data.json."
        )


def _recognises(files: AnnotationFiles, read: Annotations) -> bool:
    """Anyone may name a video `video7`, so it takes more. A split of a table's own stays."""
    clips, said = read.corpus.clips, " ".join(read.corpus.reading)
    splits = {_split_of(video_stem(clip.video)) for clip in clips}
    has_segments = len({clip.video for clip in clips}) != len(clips)
    if not all(splits) or has_segments or files.chosen.lacks("split"):
        return False
    if '"start time"' in said and '"url"' in said:
        return bool(clips)
    if not clips or (read.split_stated and len({clip.split for clip in clips}) > 1):
        return False
    whole = len(clips) >= SIZES["test"] and all(len(clip.captions) >= 10 for clip in clips)
    retrieval = len(clips) == _RETRIEVAL_CLIPS and splits == {"test"}
    return whole or retrieval or bool(re.search("msr.?vtt", read.corpus.source, re.IGNORECASE))


READER = ReaderSpec(
    read_msrvtt,
    parts={"json": r'(?s)\s*+\{(?=.*"video_id")(?=.*"sen_id"|\s*"(info|videos)".*"start time")'},
    expected="train_val_videodatainfo.json and test_videodatainfo.json, or MSR_VTT.json",
    recognises=_recognises,
)
