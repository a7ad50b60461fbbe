"""Cuts METEOR's paraphrase table down to the phrases in use.

Loading its five million entries is nearly all of METEOR's start. An entry with a phrase that no
sentence has can never match, so leaving it out changes no score.
"""

import gzip
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count
from pathlib import Path

_LINES_AN_ENTRY = 3  # A probability, a phrase, and its paraphrase.
_LONGEST_PHRASE = 7  # Words.
_BLOCK_BYTES = 1 << 17


def write_usable_paraphrases(table: Path, sentences: Iterable[str], path: Path) -> None:
    occurs = set(_phrases(sentences)).__contains__
    with gzip.open(path, "wb", compresslevel=1) as kept:
        for lines in _whole_entries(table):
            # Built-ins only, as this line sees every entry.
            starts = compress(count(0, _LINES_AN_ENTRY), map(occurs, lines[1::_LINES_AN_ENTRY]))
            entries = (lines[at : at + _LINES_AN_ENTRY] for at in starts if occurs(lines[at + 2]))
            kept.write(b"".join(b"\n".join(entry) + b"\n" for entry in entries))


def _phrases(sentences: Iterable[str]) -> Iterator[bytes]:
    for sentence in sentences:
        words = sentence.encode().split()
        for start in range(len(words)):
            yield from accumulate(words[start : start + _LONGEST_PHRASE], lambda a, b: a + b" " + b)


def _whole_entries(table: Path) -> Iterator[list[bytes]]:
    """The table's lines, in blocks that end where an entry does."""
    unfinished = b""
    with gzip.open(table) as stream:
        while block := stream.read(_BLOCK_BYTES):
            lines = (unfinished + block).split(b"\n")
            whole = (len(lines) - 1) // _LINES_AN_ENTRY * _LINES_AN_ENTRY
            unfinished = b"\n".join(lines[whole:])
            del lines[whole:]
            yield lines
