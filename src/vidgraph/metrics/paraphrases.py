"""Cuts METEOR's paraphrase table down to the words in use.

Loading its five million entries is nearly all of METEOR's start. An entry with a word that no
sentence has can never match, so leaving it out changes no score.
"""

import gzip
from collections.abc import Iterator
from itertools import compress, count
from pathlib import Path

_LINES_AN_ENTRY = 3  # A probability, a phrase, and its paraphrase.
_BLOCK_BYTES = 1 << 18


def write_usable_paraphrases(table: Path, words: set[bytes], path: Path) -> None:
    def usable(phrase: bytes) -> bool:
        return words.issuperset(phrase.split())

    with gzip.open(path, "wb", compresslevel=1) as kept:
        for lines in _whole_entries(table):
            phrases = lines[1::_LINES_AN_ENTRY]
            # A phrase has many paraphrases, so each distinct one is tested once.
            in_use = set(filter(usable, set(phrases)))
            starts = compress(count(0, _LINES_AN_ENTRY), map(in_use.__contains__, phrases))
            entries = (lines[at : at + _LINES_AN_ENTRY] for at in starts if usable(lines[at + 2]))
            kept.write(b"".join(b"\n".join(entry) + b"\n" for entry in entries))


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
