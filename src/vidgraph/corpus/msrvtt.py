"""MSR-VTT's `*_videodatainfo.json` files."""

from collections import defaultdict

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec, expecting_layout
from vidgraph.corpus.text import caption_fault
from vidgraph.corpus.types import SPLITS, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.text import read_json

_SPLIT_NAMES = {"train": "train", "validate": "val", "val": "val", "test": "test"}


def read_msrvtt(files: AnnotationFiles) -> Annotations:
    """The files' times refer to the YouTube source. The released clips are already cut."""
    splits: dict[str, str] = {}
    captions: dict[str, list[Caption]] = defaultdict(list)
    problems = []
    for path in files["json"]:
        content = read_json(path)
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
    clips = [Clip(name, name, splits[name], tuple(texts)) for name, texts in captions.items()]
    clips.sort(key=lambda clip: (SPLITS.index(clip.split), len(clip.id), clip.id))
    source = f"MSR-VTT ({', '.join(path.name for path in files['json'])})"
    return Annotations(Corpus(tuple(clips), source), problems)


READER = ReaderSpec(
    read_msrvtt,
    parts={"json": r'(?s)\s*+\{(?=.*"video_id")(?=.*"sen_id"|\s*"info".*"start time")'},
    expected="train_val_videodatainfo.json and test_videodatainfo.json",
)
