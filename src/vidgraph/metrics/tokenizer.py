"""The PTB tokenizer, as pycocoevalcap calls it, made safe for any text."""

import hashlib
import unicodedata
from collections.abc import Iterable
from itertools import islice

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from vidgraph.corpus.text import words_of
from vidgraph.metrics.java import SHORT_RUN, bundled, running_java

_LAST_LATIN_LETTER = "\u017f"  # METEOR's English rules take most later letters for punctuation.
_PUNCTUATION = frozenset(PUNCTUATIONS)
# Whether the period of `plan B.` is dropped depends on the next line. With this line after each
# caption, its tokens don't depend on which other captions are scored with it.
_SPACER = "The"


def with_latin_stand_ins(sentence: str) -> str:
    """Replaces each word of another alphabet by a made-up word that only it maps to.

    The Java tools would drop such words or split them into letters. This way they match exactly
    or not at all.
    """
    if sentence.isascii():
        return sentence
    pieces = []
    for piece in unicodedata.normalize("NFC", sentence).split():
        if _is_foreign(piece):
            pieces += [_stand_in(word) if _is_foreign(word) else word for word in words_of(piece)]
        else:
            pieces.append(piece)
    return " ".join(pieces)


def _is_foreign(text: str) -> bool:
    return any(letter > _LAST_LATIN_LETTER and letter.isalnum() for letter in text)


def _stand_in(word: str) -> str:
    # It ends in a digit, so the stemmer leaves it alone.
    return f"w{hashlib.blake2b(word.encode(), digest_size=8).hexdigest()}0"


def _one_line(sentence: str) -> str:
    """Java also ends a line at a carriage return, a form feed, U+2028 and others."""
    text = with_latin_stand_ins(sentence)
    if not text.isprintable():
        breaks = ("Cc", "Cs")  # Control characters, and halves of a character, which JSON allows.
        text = "".join(" " if unicodedata.category(c) in breaks else c for c in text)
    return " ".join(text.split())


def tokenize(sentences: Iterable[str]) -> dict[str, str]:
    """Each sentence -> its tokens, in lower case, without punctuation, joined by spaces."""
    distinct = list(dict.fromkeys(sentences))
    jar = bundled(f"tokenizer/{STANFORD_CORENLP_3_4_1_JAR}")
    program = ["-Xmx1G", SHORT_RUN, "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    lines = (line for sentence in distinct for line in (_one_line(sentence), _SPACER))
    with running_java("The tokenizer", [*program, "-preserveLines", "-lowerCase"], lines) as java:
        answers = (line.rstrip().split(" ") for line in islice(java.answers(), 0, None, 2))
        kept = (" ".join(word for word in words if word not in _PUNCTUATION) for words in answers)
        return dict(zip(distinct, kept, strict=True))
