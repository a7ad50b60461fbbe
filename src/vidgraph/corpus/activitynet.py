"""ActivityNet-Entities' splits, object words and boxes, on ActivityNet Captions' segments."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec, expecting_layout
from vidgraph.corpus.text import caption_fault
from vidgraph.corpus.types import NO_SPLIT, Box, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError

BOX_WIDTH = 720
BOX_FRAMES = 10
# `hidden_test` has no sentences, so nothing can be scored on it.
_SPLIT_NAMES = {"training": "train", "validation": "val", "testing": "test"}
_COLUMNS = 'Columns: caption = "sentences"; times = "timestamps". val_2 is a second reference.'
_SAME_TIME = 0.1  # Seconds. The two data sets round their times differently.


@dataclass(frozen=True)
class _Entry:
    """What one file says of one video."""

    path: Path
    duration: float  # 0 in Entities' files from before April 2020.
    content: Any


def read_activitynet(files: AnnotationFiles) -> Annotations:
    """A clip is a segment of train.json or val_1.json, named as in GVD: `v_<id>_segment_<NN>`."""
    splits = read_splits(files)
    # val_2.json divides the same videos in another way. It serves only as a second reference.
    first = _by_video(files, [path for path in files["captions"] if not path.stem.endswith("_2")])
    second = _by_video(files, [path for path in files["captions"] if path.stem.endswith("_2")])
    classes, entities = _entities(files)
    clips, problems, left_out = [], [], {}
    for video, split in splits.items():
        for clip in _clips(video, split, first.get(video), entities.get(video), classes):
            assert clip.start is not None and clip.end is not None
            if clip.end <= clip.start:  # train.json has four such segments.
                left_out[clip.id] = f"annotated as lasting from {clip.start} s to {clip.end} s"
            elif fault := caption_fault(clip.captions[0].text):
                problems.append(f"{files.path}, {clip.id}: {fault}")
            else:
                clips.append(clip)

    boxed = {clip.split for clip in clips if clip.captions[0].boxes}
    withheld = {clip.split for clip in clips if clip.captions[0].withheld} - boxed
    used = [path.name for part in ("captions", "entities") for path in files[part]]
    corpus = Corpus(
        tuple(clips),
        f"ActivityNet-Entities{'' if boxed else ' without boxes'} ({', '.join(used)})",
        tuple(classes),
        BOX_WIDTH,
        BOX_FRAMES,
        withheld_splits=tuple(sorted(withheld)),
        dense_references=_dense_references(splits, [first, second]),
        durations={
            v: e.duration for v, e in (entities | first).items() if v in splits and e.duration
        },
        left_out=left_out,
        reading=(
            *files.reading("ActivityNet's own JSON", _COLUMNS),
            f"The split is from {files['splits'][0].name}.",
        ),
    )
    notes = list(_notes(files.path, splits, corpus, bool(second)))
    return Annotations(corpus, problems, notes, optional_prefix="v_", fixed_names=True)


def clips_of_one_file(files: AnnotationFiles) -> dict[str, list[Clip]]:
    """Returns each video's clips, without a split, from a file of either data set alone."""
    said, (_, seen) = _by_video(files, files["captions"]), _entities(files)
    return {v: [*_clips(v, NO_SPLIT, said.get(v), seen.get(v), None)] for v in said | seen}


def _notes(path: Path, splits: dict[str, str], corpus: Corpus, has_second: bool) -> Iterator[str]:
    if undescribed := splits.keys() - {clip.video for clip in corpus.clips}:
        yield (
            f"{path} has no sentences for {len(undescribed):,} videos of the splits, such "
            f"as {min(undescribed)}. They are in train.json and val_1.json."
        )
    if not corpus.has_boxes:
        yield (
            f"{path} has no boxes, so grounding is neither supervised nor scored. They are "
            "in anet_entities_cleaned_class_thresh50_trainval.json."
        )
    if not has_second:
        yield (
            f"{path} lacks val_2.json, so the dense scores use one reference file where "
            "the published ones use two."
        )


def read_splits(files: AnnotationFiles) -> dict[str, str]:
    if not files["splits"]:
        raise VidgraphError(
            f"{files.path}: split_ids_anet_entities.json is missing. Copy it from the `data` "
            "folder of ActivityNet-Entities into the folder of the captions."
        )
    path = files["splits"][0]
    content = files.json(path)
    splits: dict[str, str] = {}
    with expecting_layout(path, "ActivityNet-Entities"):
        for name, split in _SPLIT_NAMES.items():
            for video in map(str.strip, content[name]):
                if splits.setdefault(video, split) != split:
                    raise ValueError(f"{video} is in two splits")
    return splits


def _by_video(files: AnnotationFiles, paths: list[Path]) -> dict[str, _Entry]:
    """Entities' own reference files repeat parts of val_1.json and val_2.json."""
    entries: dict[str, _Entry] = {}
    for path in paths:
        with expecting_layout(path, "ActivityNet Captions"):
            for video, content in files.json(path).items():
                if len(content["timestamps"]) != len(content["sentences"]):
                    raise ValueError(f"{video} has different numbers of sentences and timestamps")
                entry = _Entry(path, float(content.get("duration") or 0), content)
                earlier = entries.setdefault(video.strip(), entry)
                if earlier.content["timestamps"] != content["timestamps"]:
                    raise VidgraphError(
                        f"{earlier.path} and {path} give {video} different segments. Remove one, "
                        "or if one is the second annotation, end its name with `_2.json`."
                    )
    return entries


def _entities(files: AnnotationFiles) -> tuple[dict[str, None], dict[str, _Entry]]:
    classes: dict[str, None] = {}  # An ordered set.
    entries = {}
    for path in files["entities"]:
        content = files.json(path)
        with expecting_layout(path, "ActivityNet-Entities"):
            classes |= dict.fromkeys(map(str.strip, content.get("vocab", ())))
            for video, annotation in content["annotations"].items():
                segments = {int(k): s for k, s in annotation["segments"].items()}
                entries[video] = _Entry(path, float(annotation.get("duration") or 0), segments)
    return classes, entries


def _clips(
    video: str, split: str, said: _Entry | None, seen: _Entry | None, classes: Container[str] | None
) -> Iterator[Clip]:
    segments: dict[int, tuple[float, float, Caption]] = {}
    if said:
        with expecting_layout(f"{said.path}, {video},", "ActivityNet Captions"):
            for number, (start, end) in enumerate(said.content["timestamps"]):
                text = said.content["sentences"][number].strip()
                segments[number] = (float(start), float(end), Caption(text))
    if seen:
        for number, segment in seen.content.items():
            with expecting_layout(f"{seen.path}, {video} segment {number},", "the data set"):
                start, end = map(float, segment["timestamps"])
                alone = (start, end, Caption(" ".join(segment["tokens"]).strip()))
                said_start, said_end, caption = segments.get(number, alone)
                if max(abs(start - said_start), abs(end - said_end)) > _SAME_TIME:
                    raise ValueError(f"it starts at {start} s, and its sentence at {said_start} s")
                grounded = _grounded_caption(caption.text, segment, classes)
                segments[number] = (said_start, said_end, grounded)
    for number, (start, end, caption) in sorted(segments.items()):
        yield Clip(f"{video}_segment_{number:02d}", video, split, (caption,), start, end, number)


def _grounded_caption(
    text: str, segment: dict[str, Any], classes: Container[str] | None
) -> Caption:
    """The lists are parallel by box, and each box lists the words that it serves."""
    tokens = tuple(segment["tokens"])
    served = list(zip(segment["process_idx"], segment["process_clss"], strict=True))
    named = {word for words, names in served for word in zip(words, names, strict=True)}
    for token, name in named:
        if token not in range(len(tokens)) or (classes is not None and name not in classes):
            raise ValueError(f"there is no word {token} of the class {name!r}")
    if not segment["process_bnd_box"]:
        return Caption(text, tokens, withheld=tuple(sorted(named)))
    boxes = []
    drawn = zip(segment["process_bnd_box"], segment["frame_ind"], served, strict=True)
    for (x1, y1, x2, y2), frame, (words, names) in drawn:
        if frame not in range(BOX_FRAMES):
            raise ValueError(f"a box is on frame {frame}")
        corners = tuple(map(float, (x1, y1, x2, y2)))
        boxes.append(Box(corners, tuple(names), tuple(words), frame=int(frame)))
    return Caption(text, tokens, tuple(boxes))


def _dense_references(
    splits: dict[str, str], annotations: list[dict[str, _Entry]]
) -> dict[str, list[dict[str, Any]]]:
    """Only each split's own videos, as the protocol scores 0 for a video without predictions."""
    references = {}
    for split in ("val", "test"):
        own = [
            {video: entry.content for video, entry in entries.items() if splits.get(video) == split}
            for entries in annotations
        ]
        if own[0]:
            references[split] = [videos for videos in own if videos]
    return references


def _disowns(files: AnnotationFiles) -> bool:
    """Other data sets use the layout of ActivityNet Captions, but not its validation files."""
    named = (
        p for p in files["captions"] if re.fullmatch(r"(anet_entities_)?(val|test)_[12]", p.stem)
    )
    ours = any(re.match(r'\s*\{\s*"v_[\w-]{11}"', files.text(path)) for path in named)
    return not (ours or files["splits"] or files["entities"])


READER = ReaderSpec(
    read_activitynet,
    parts={
        "entities": r'(?s)\s*+\{(?=\s*"vocab"\s*:\s*\[|.*"process_clss")',
        "captions": r'(?s)\s*+\{(?=.*"timestamps"\s*:\s*\[)(?=.*"sentences"\s*:)',
        "splits": r'\s*+\{\s*"(training|validation|testing|hidden_test)"\s*:\s*\[\s*("|\])',
    },
    expected="train.json, val_1.json, val_2.json and the ActivityNet-Entities files",
    companions=("splits",),
    submits=True,
    disowns=_disowns,
)
