"""METEOR 1.5 for English. pycocoevalcap's jar aligns each pair; the counts add up over clips."""

import gzip
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, compress, count
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.metrics.java import SHORT_RUN, bundled, running_java
from vidgraph.metrics.measure import Pair, ratio

# Beyond these the start is a small part of the time, and the whole table costs less memory.
_MOST_CHARACTERS_TO_FILTER_FOR = 1_500_000
_COMPARISONS_OF_A_SHORT_RUN = 50_000
_LINES_AN_ENTRY = 3  # Of the paraphrase table: a probability, a phrase, and its paraphrase.
_LONGEST_PHRASE = 7  # Words.
_BLOCK_BYTES = 1 << 17

# The jar's English parameters (Denkowski and Lavie 2014).
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # Exact, stem, synonym, paraphrase.

# The columns of the jar's answer. Each slice holds the caption's count, then the reference's.
_COLUMNS = 23
_LENGTHS, _FUNCTION_WORDS = slice(0, 2), slice(2, 4)
_MATCHES = slice(4, 20)  # [matcher, content or function word, caption or reference]
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)


@contextmanager
def running_meteor(pairs: Sequence[Pair]) -> Iterator[Callable[[], np.ndarray]]:
    """Starts the jar on tokenized pairs. What it yields waits for the statistics [pair, 23]."""
    jar = str(bundled("meteor/meteor-1.5.jar"))
    requests = (
        " ||| ".join(["SCORE", *map(_without_separator, (*references, caption))])
        for caption, references in pairs
    )
    sentences = {sentence for caption, references in pairs for sentence in (caption, *references)}
    is_short = sum(len(references) for _, references in pairs) <= _COMPARISONS_OF_A_SHORT_RUN
    with tempfile.TemporaryDirectory(prefix="vidgraph-meteor-") as folder:
        table = bundled("meteor/data/paraphrase-en.gz")
        if sum(map(len, sentences)) <= _MOST_CHARACTERS_TO_FILTER_FOR:
            whole, table = table, Path(folder) / "paraphrases.gz"
            _write_usable_paraphrases(whole, _normalized(sentences, jar), table)
        program = ["-Xmx2G", *([SHORT_RUN] if is_short else []), "-jar", jar]
        options = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", str(table)]
        with running_java("METEOR", [*program, *options], requests) as java:
            yield lambda: _statistics(java.answers(), pairs)


def _without_separator(sentence: str) -> str:
    """`|||` parts the fields of a request."""
    return sentence.replace("|||", "")


def _normalized(sentences: set[str], jar: str) -> list[str]:
    """As METEOR will see them, after its own splitting of hyphens, acronyms and so on."""
    program = ["-Xmx256M", SHORT_RUN, "-cp", jar, "edu.cmu.meteor.util.Normalizer", "en", "true"]
    with running_java("METEOR", program, map(_without_separator, sentences)) as java:
        return [line.lower() for line in java.answers()]


def _statistics(answers: Iterator[str], pairs: Sequence[Pair]) -> np.ndarray:
    statistics = np.zeros((len(pairs), _COLUMNS), np.float32)
    for row, line in enumerate(answers):
        try:
            statistics[row] = np.array(line.split(), np.float32).reshape(_COLUMNS)
        except ValueError:
            raise VidgraphError(
                f'METEOR answered "{line[:200]}" for the caption "{pairs[row][0]}".\n'
                "Check that `java` is a working Java, then run the same command again."
            ) from None
    # As when the jar adds statistics up: a caption that matches whole is not fragmented.
    whole = (statistics[:, _MATCHED_WORDS] == statistics[:, _LENGTHS]).all(axis=1)
    statistics[whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return statistics


def formula(sums: np.ndarray) -> np.ndarray:
    matches = sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)
    matched = np.einsum("...mks,m,k->...s", matches, _MATCHER_WEIGHTS, [_DELTA, 1 - _DELTA])
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    precision, recall = np.moveaxis(ratio(matched, lengths), -1, 0)
    f_mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(sums[..., _CHUNKS], sums[..., _MATCHED_WORDS].mean(axis=-1))
    return f_mean * (1 - _GAMMA * fragmentation**_BETA)


def _write_usable_paraphrases(table: Path, sentences: Iterable[str], path: Path) -> None:
    """Loading five million entries is nearly all of METEOR's start.

    An entry with a phrase that no sentence has can never match, so leaving it out changes no score.
    """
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
