"""METEOR 1.5 for English. pycocoevalcap's jar aligns each pair; the counts add up over clips."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.metrics.java import SHORT_RUN, bundled, running_java
from vidgraph.metrics.measure import Pair, ratio
from vidgraph.metrics.paraphrases import write_usable_paraphrases

# Beyond these the start is a small part of the time, and the whole table costs less memory.
_MOST_CHARACTERS_TO_FILTER_FOR = 1_500_000
_COMPARISONS_OF_A_SHORT_RUN = 50_000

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
            write_usable_paraphrases(whole, _normalized(sentences, jar), table)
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


def meteor_formula(sums: np.ndarray) -> np.ndarray:
    matches = sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)
    matched = np.einsum("...mks,m,k->...s", matches, _MATCHER_WEIGHTS, [_DELTA, 1 - _DELTA])
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    precision, recall = np.moveaxis(ratio(matched, lengths), -1, 0)
    f_mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(sums[..., _CHUNKS], sums[..., _MATCHED_WORDS].mean(axis=-1))
    return f_mean * (1 - _GAMMA * fragmentation**_BETA)
