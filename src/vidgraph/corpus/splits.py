"""Splits a corpus whose annotations have no split, and records the split so that it stays."""

import hashlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from vidgraph.corpus.types import CORPUS_FORMAT, SPLITS, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format
from vidgraph.io.locks import locked
from vidgraph.tables.names import normal_name, without_extension

SPLITS_FORMAT = Format("splits", 1)
SPLITS_FILE = "splits.json"
MADE_SPLIT = (
    "The split is from a hash of each video's name: about 80% train, 10% val and 10% test, or more "
    "of those two in a small set. Copies stay together, and videos keep their earlier split."
)
log = logging.getLogger(__name__)


def split_corpus(
    corpus: Corpus,
    hashes: Mapping[str, str],
    folder: Path | None = None,
    save: bool = False,
    earlier: Mapping[str, str] | None = None,
) -> Corpus:
    """Returns the corpus with its copies marked, and with a split if it has none.

    `hashes` maps the files' paths to their content hashes. `folder` is the data set's under
    results/, whose record of earlier splits is read and, with `save`, extended. Where there is no
    record, `earlier` has the splits that videos have had.
    """
    contents = {video: hashes[path] for video, path in corpus.files.items() if hashes.get(path)}
    counts = Counter(contents.values())
    for video in [video for video, own in contents.items() if counts[own] > 1]:
        if _is_failed_download(Path(corpus.files[video])):
            del contents[video]  # Once they are repaired, they will be different videos.
    corpus = replace(corpus, copies={v: own for v, own in contents.items() if counts[own] > 1})
    if corpus.has_split:
        return corpus
    keys = {video: [f"content:{content}"] for video, content in contents.items()}
    for video in dict.fromkeys(corpus.files or (clip.video for clip in corpus.clips)):
        keys.setdefault(video, []).append(_name_key(video))
    with locked(folder / f".{SPLITS_FILE}.lock") if folder and save else nullcontext():
        recorded = recorded_splits(folder) if folder else {}
        recorded = recorded or {_name_key(video): split for video, split in (earlier or {}).items()}
        remarks = _join_by_source(keys, corpus.sources, recorded)
        splits = assign_splits(keys, recorded)
        record = recorded | {key: splits[video] for video, own in keys.items() for key in own}
        if folder and save and (record != recorded or not (folder / SPLITS_FILE).exists()):
            SPLITS_FORMAT.write(folder / SPLITS_FILE, {"splits": record}, indent=1)
    for video in {clip.video for clip in corpus.clips} - splits.keys():  # Their files are missing.
        splits[video] = record.get(_name_key(video)) or hashed_split(video)
    clips = tuple(replace(clip, split=splits[clip.video]) for clip in corpus.clips)
    return replace(corpus, clips=clips, reading=(*corpus.reading, MADE_SPLIT, *remarks))


def _join_by_source(
    keys: dict[str, list[str]], sources: Mapping[str, str], recorded: Mapping[str, str]
) -> list[str]:
    """Adds a key that the videos of one source share, and returns what a reader should know.

    It moves no video that has a recorded split, and leaves no split empty.
    """
    by_source = defaultdict(list)
    for video in filter(sources.__contains__, keys):
        by_source[sources[video]].append(video)
    if not by_source:
        return []
    joined, spread = dict(keys), []
    for source, videos in by_source.items():
        earlier = {video: _recorded_split(keys[video], recorded) for video in videos}
        if len(set(earlier.values()) - {""}) > 1:
            spread.append(source)
            videos = [video for video in videos if not earlier[video]]
        joined |= {video: [*keys[video], f"source:{source}"] for video in videos}
    if len(_groups(joined)) < len(SPLITS):
        return [
            "There are too few source videos to give each split its own, so clips of one source "
            f"lie in several, which inflates the scores. Use {len(SPLITS)} sources or more."
        ]
    keys |= joined
    if not spread:
        return ["The clips of one source video share a split."]
    return [
        f'Source videos ({len(spread):,}) such as "{spread[0]}" have clips in several splits '
        "since an earlier run, which inflates the scores. To split anew, delete "
        f"{SPLITS_FILE} and corpus.json in results/<dataset>/."
    ]


def _recorded_split(keys: Sequence[str], recorded: Mapping[str, str]) -> str:
    return next((recorded[key] for key in keys if key in recorded), "")


def _is_failed_download(path: Path) -> bool:
    """Returns whether a file is empty, or a server's error in HTML, XML or JSON."""
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(64).lstrip()[:1] in (b"", b"<", b"{")
    return False


def recorded_splits(folder: Path) -> dict[str, str]:
    """Returns the split of each key in the record, or else the last run's split by hash."""
    if (path := folder / SPLITS_FILE).exists():
        splits = SPLITS_FORMAT.read(path).get("splits")
        if not isinstance(splits, dict) or any(split not in SPLITS for split in splits.values()):
            raise VidgraphError(f"{path}: `splits` must map each video to train, val or test.")
        return splits
    last = {}
    with suppress(VidgraphError):
        last = {c["video"]: c["split"] for c in CORPUS_FORMAT.read(folder / "corpus.json")["clips"]}
    by_hash = all(split == hashed_split(video) for video, split in last.items())
    trainable = set(last.values()) == set(SPLITS)
    return {_name_key(video): last[video] for video in last} if by_hash and trainable else {}


def assign_splits(keys: Mapping[str, Sequence[str]], recorded: Mapping[str, str]) -> dict[str, str]:
    """Returns each video's split. Videos that share a key, such as their content, share a split.

    A video keeps the split of the first of its keys that is recorded. A new group takes the hash
    of its shortest name, unless its split can spare it and another is short of its minimum.
    """
    earlier = {video: _recorded_split(own, recorded) for video, own in keys.items()}
    groups = sorted(_groups(keys), key=lambda group: (_name_hash(group[0]), group))
    had = [[s for s in SPLITS if s in map(earlier.get, group)] for group in groups]
    chosen = [own[0] if own else hashed_split(g[0]) for g, own in zip(groups, had, strict=True)]
    sizes, minimum = Counter(chosen), minimum_sizes(len(groups))
    for number, split in enumerate(chosen):
        short = [other for other in had[number] or SPLITS if sizes[other] < minimum[other]]
        if short and sizes[split] > minimum[split]:
            chosen[number] = neediest = min(short, key=sizes.__getitem__)
            sizes[split] -= 1
            sizes[neediest] += 1
    splits = {video: split for group, split in zip(groups, chosen, strict=True) for video in group}
    _report_moves(groups, splits, recorded)
    return splits


def minimum_sizes(videos: int) -> dict[str, int]:
    """Returns how many of so many distinct videos each split must get.

    CIDEr and the bootstrap need two. From some 200 videos on, the hash alone gives enough.
    """
    held_out = min(max(2, math.ceil(videos / 10)), 10, videos // 3)
    train = min(math.ceil(0.6 * videos), videos - 2 * held_out)
    return {"train": train, "val": held_out, "test": held_out}


def hashed_split(video: str) -> str:
    """Returns train for 80% of all names, and val and test for 10% each."""
    return {8: "val", 9: "test"}.get(_name_hash(video) % 10, "train")


def _plain_name(video: str) -> str:
    return without_extension(normal_name(video)).casefold()


def _name_key(video: str) -> str:
    return f"name:{_plain_name(video)}"


def _name_hash(video: str) -> int:
    return int.from_bytes(hashlib.sha256(_plain_name(video).encode()).digest()[:8])


def _groups(keys: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Returns the connected components of videos that share keys, with the shortest name first."""
    holders = defaultdict(list)
    for video, own in keys.items():
        for key in own:
            holders[key].append(video)
    groups, seen = [], set()
    for first in sorted(keys, key=lambda video: (len(_plain_name(video)), _plain_name(video))):
        if first not in seen:
            groups.append(group := [first])
            seen.add(first)
            for video in group:  # A breadth-first search: the list grows.
                linked = {other for key in keys[video] for other in holders.pop(key, ())} - seen
                group += sorted(linked)
                seen |= linked
    return groups


def _report_moves(
    groups: list[list[str]], splits: Mapping[str, str], recorded: Mapping[str, str]
) -> None:
    """Warns of the videos that leave their split to join their group."""
    moves = [
        (video, was, splits[video], group[1] if video == group[0] else group[0])
        for group in groups
        for video in group
        if group[1:] and (was := recorded.get(_name_key(video), splits[video])) != splits[video]
    ]
    if moves:
        log.warning(
            "To end a leak between the splits, videos move to the split of their copies (%d): "
            '"%s" moves from %s to %s, with "%s".',
            *(len(moves), *moves[0]),
        )
