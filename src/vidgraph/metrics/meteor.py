"""METEOR 1.5 for English. pycocoevalcap's jar aligns each pair; the counts add up over clips."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vidgraph.errors import VidgraphError
from vidgraph.metrics.java import bundled, through_java
from vidgraph.metrics.measure import Pair, ratio
from vidgraph.metrics.paraphrases import write_usable_paraphrases

# The jar's English parameters (Denkowski and Lavie 2014).
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # Exact, stem, synonym, paraphrase.

# The columns of the jar's answer. Each slice holds the caption's count, then the reference's.
_COLUMNS = 23
_LENGTHS, _FUNCTION_WORDS = slice(0, 2), slice(2, 4)
_MATCHES = slice(4, 20)  # [matcher, content or function word, caption or reference]
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)


def meteor_statistics(pairs: Sequence[Pair]) -> np.ndarray:
    """[pair, 23] for tokenized pairs, from one run of the jar."""
    jar = bundled("meteor/meteor-1.5.jar")
    # `|||` parts the fields of a request. The tokenizer leaves it whole inside addresses.
    requests = (
        " ||| ".join(["SCORE", *map(_without_separator, (*references, caption))])
        for caption, references in pairs
    )
    statistics = np.zeros((len(pairs), _COLUMNS), np.float32)
    with tempfile.TemporaryDirectory(prefix="vidgraph-meteor-") as folder:
        table = Path(folder) / "paraphrases.gz"
        write_usable_paraphrases(bundled("meteor/data/paraphrase-en.gz"), _words(pairs, jar), table)
        options = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", str(table)]
        for row, line in enumerate(
            through_java("METEOR", ["-Xmx2G", "-jar", jar, *options], requests)
        ):
            try:
                statistics[row] = np.array(line.split(), np.float32).reshape(_COLUMNS)
            except ValueError:
                raise VidgraphError(
                    f'METEOR answered "{line[:200]}" for the caption "{pairs[row][0]}".\n'
                    "Check JAVA_TOOL_OPTIONS and _JAVA_OPTIONS, then run again."
                ) from None
    # As when the jar adds statistics up: a caption that matches whole is not fragmented.
    whole = (statistics[:, _MATCHED_WORDS] == statistics[:, _LENGTHS]).all(axis=1)
    statistics[whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return statistics


def _without_separator(sentence: str) -> str:
    return sentence.replace("|||", "")


def _words(pairs: Sequence[Pair], jar: Path) -> set[bytes]:
    """The words that METEOR will see, after its own splitting of hyphens, acronyms and so on."""
    sentences = {sentence for caption, references in pairs for sentence in (caption, *references)}
    lines = through_java(
        "METEOR",
        ["-Xmx256M", "-cp", jar, "edu.cmu.meteor.util.Normalizer", "en", "true"],
        map(_without_separator, sentences),
    )
    return {word for line in lines for word in line.lower().encode().split()}


def meteor_formula(sums: np.ndarray) -> np.ndarray:
    matches = sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)
    matched = np.einsum("...mks,m,k->...s", matches, _MATCHER_WEIGHTS, [_DELTA, 1 - _DELTA])
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    precision, recall = np.moveaxis(ratio(matched, lengths), -1, 0)
    f_mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(sums[..., _CHUNKS], sums[..., _MATCHED_WORDS].mean(axis=-1))
    return f_mean * (1 - _GAMMA * fragmentation**_BETA)
