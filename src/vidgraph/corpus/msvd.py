"""MSVD, in any of the three layouts in which its captions go round."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec
from vidgraph.corpus.table import read_table
from vidgraph.corpus.text import caption_fault
from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.text import read_text

CLIPS = 1970
# The standard split numbers the clips in the byte order of their names. These end each part.
_LAST_OF_TRAIN = (1200, "bQJQGoJF7_k_145_153")
_LAST_OF_VAL = (1300, "eyMYc-37Sk4_0_10")
_NAME = re.compile(r"[\w-]+_\d+_\d+")
_NUMBER = re.compile(r"vid(\d{1,4})")
_Line = tuple[str, str, str]  # Place, clip, text.


def read_msvd(files: AnnotationFiles) -> Annotations:
    """A clip's id is its file's name, or `vid<k>` where nothing tells the name."""
    layout = next((part for part in ("numbered", "descriptions", "csv") if files[part]), None)
    if layout is None:
        raise VidgraphError(
            f"{files.path} has MSVD's clip names but no captions. Set `captions` to the folder "
            f"with {READER.expected}."
        )
    video_stems = files.video_stems
    numbers = _numbers(files["mapping"], video_stems)
    names = {number: name for name, number in numbers.items()}
    captions: dict[str, list[Caption]] = defaultdict(list)
    problems, notes = [], []
    for path in files[layout]:
        for place, clip, text in _english_rows(path) if layout == "csv" else _lines(path):
            if not (_NUMBER.fullmatch(clip) or _NAME.fullmatch(clip)):
                problems.append(f'{place}: "{clip[:40]}" is not an MSVD clip. Fix or remove it.')
            elif names and _NUMBER.fullmatch(clip) and clip not in names:
                problems.append(f"{place}: youtube_mapping.txt lacks {clip}. Add its line.")
            elif fault := caption_fault(text):
                problems.append(f"{place}: {fault}")
            else:
                captions[names.get(clip, clip)].append(Caption(text))

    if numbers and (others := captions.keys() - numbers.keys()):
        notes.append(f"{len(others)} clips in {files.path} are not in the standard set; not used.")
        captions = {name: texts for name, texts in captions.items() if name in numbers}
    if not numbers and (layout == "numbered" or len(captions) > CLIPS):
        notes.append(f"Put youtube_mapping.txt beside {files[layout][0]}: it names MSVD's clips.")
    clips = []
    for name in sorted(captions, key=lambda name: _position(numbers.get(name) or name)):
        number = numbers.get(name, name)
        video = number if number in video_stems and name not in video_stems else name
        clips.append(Clip(name, video, _split(number), tuple(captions[name])))
    source = f"MSVD ({', '.join(path.name for path in files[layout])})"
    return Annotations(Corpus(tuple(clips), source), problems, notes)


def _position(clip: str) -> tuple[int, str]:
    numbered = _NUMBER.fullmatch(clip)
    return int(numbered[1]) if numbered else 0, clip


def _split(clip: str) -> str:
    number, name = _position(clip)
    for split, (last_number, last_name) in (("train", _LAST_OF_TRAIN), ("val", _LAST_OF_VAL)):
        if number <= last_number if number else name <= last_name:
            return split
    return "test"


def _numbers(mappings: list[Path], video_stems: Collection[str]) -> dict[str, str]:
    """Name -> `vid<k>`, from the mapping file or else from a whole folder of the videos."""
    if not mappings:
        names = sorted(filter(_NAME.fullmatch, video_stems))
        return {name: f"vid{k}" for k, name in enumerate(names, 1)} if len(names) == CLIPS else {}
    numbers: dict[str, str] = {}
    for place, name, number in _lines(mappings[0]):
        if not _NUMBER.fullmatch(number):
            raise VidgraphError(f"{place}: expected a clip's name, then vid<k>. Fix the line.")
        numbers[name] = number
    return numbers


def _lines(path: Path) -> Iterator[_Line]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        clip, *text = line.split(maxsplit=1) or ["#"]
        if not clip.startswith("#"):
            yield f"{path}, line {number}", clip, "".join(text).strip()


def _english_rows(path: Path) -> Iterator[_Line]:
    """The file holds many languages, and some empty descriptions."""
    for row in read_table(path, ("video", "start", "end", "language", "caption")):
        if row["language"].casefold() == "english" and any(map(str.isalnum, row["caption"])):
            start, end = row.seconds("start"), row.seconds("end")
            span = "" if start is None or end is None else f"_{start:g}_{end:g}"
            yield row.place, row["video"] + span, row["caption"]


_CLIP = r"[\w-]{11}_\d+_\d+"
READER = ReaderSpec(
    read_msvd,
    parts={
        "mapping": rf"\s*+{_CLIP}[ \t]+vid\d+\s*$",
        "numbered": r"\s*+vid\d+\t",
        "descriptions": rf"(?:\s*+#.*\n)*+\s*+{_CLIP}[ \t]+\w",
        "csv": r"(?i)(?:.*\n){0,9}(?=.*video.?id)(?=.*worker.?id)(?=.*language).*description",
    },
    expected="sents_*_lc_nopunc.txt, AllVideoDescriptions.txt or video_corpus.csv",
    companions=("mapping",),
)
