"""Captions as the words that a model reads and writes: lower case, without punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from vidgraph.corpus.types import Caption

MAX_CAPTION_CHARACTERS = 2000
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Scripts written without spaces, in which each letter (with its marks) counts as a word:
# Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf"
    "\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_STARTS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# As in the scorer's tokenizer, `t-shirt` and `3.5` stay whole and `man's` is `man`, `'s`.
_JOINER = r"(?:['-]|(?<=\d)[.,:](?=\d))"
_CLITIC = r"(?:'(?:s|re|ve|ll|d|m)|n't)(?![\w'])"
_ATTACHED_CLITIC = re.compile(rf"(?<=[^\W_]){_CLITIC}")
_ASCII_WORD = re.compile(rf"{_CLITIC}|[a-z0-9]+(?:{_JOINER}[a-z0-9]+)*")
_PLAIN_FORMS = {0x2019: "'", 0x2010: "-", 0x2011: "-", 0xAD: ""} | {
    full_width: chr(full_width - 0xFEE0) for full_width in range(0xFF01, 0xFF5F)
}


@cache
def _any_word() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Hindi, Thai and many more.
    marks = "".join(c for c in map(chr, range(0x300, 0x1F000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W_{_UNSPACED}][{marks}\u200c\u200d]*"
    spaced = rf"(?:{letter})+(?:{_JOINER}(?:{letter})+)*"
    return re.compile(rf"{_CLITIC}|(?=\w)[{_UNSPACED}][{marks}]*|{spaced}")


def words_of(text: str) -> list[str]:
    if text.isascii():
        word, plain = _ASCII_WORD, text.lower()
    else:
        word = _any_word()
        plain = unicodedata.normalize("NFC", text.translate(_PLAIN_FORMS).lower())
    return word.findall(_ATTACHED_CLITIC.sub(r" \g<0>", plain) if "'" in plain else plain)


def word_starts(text: str) -> list[int]:
    """Where in `text` each of its words starts. One that is spelled otherwise there has no room."""
    starts, searched = [], 0
    for word in words_of(text):
        pattern = re.escape(word).replace("'", "['\u2019]")
        found = re.compile(pattern, re.IGNORECASE).search(text, searched)
        start, searched = found.span() if found else (searched, searched)
        starts.append(start)
    return starts


def sentence_of(words: Iterable[str]) -> str:
    """Joins words with spaces, except before `'s` and within a script written without them."""
    sentence, after_unspaced = "", False
    for word in words:
        unspaced = bool(_STARTS_UNSPACED.match(word))
        attached = (unspaced and after_unspaced) or re.fullmatch(_CLITIC, word)
        sentence += word if attached or not sentence else f" {word}"
        after_unspaced = unspaced
    return sentence


def caption_words(caption: Caption) -> tuple[list[str], dict[int, int]]:
    """The words, and for each token that holds any, the index of its last word."""
    if not caption.tokens:
        return words_of(caption.text), {}
    words: list[str] = []
    word_of_token = {}
    for index, token in enumerate(caption.tokens):
        if found := words_of(token):
            words += found
            word_of_token[index] = len(words) - 1
    return words, word_of_token


def caption_fault(text: str) -> str | None:
    if len(text) > MAX_CAPTION_CHARACTERS:
        return (
            f"the caption has {len(text):,} characters, and the limit is "
            f"{MAX_CAPTION_CHARACTERS:,}. Shorten it, or divide it between segments."
        )
    if not _LETTER_OR_DIGIT.search(text):
        return f"the caption {'has no words' if text else 'is empty'}. Write one, or remove it."
    return None
