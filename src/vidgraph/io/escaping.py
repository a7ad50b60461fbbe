"""Users' text stays text in each format."""

import re

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, the line break before it would take these as its arguments.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
}
# An underscore between letters or digits is already plain in CommonMark.
_MARKDOWN = re.compile(r"[\\`*\[<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def one_line(text: str) -> str:
    """Also replaces what a file name can hold but UTF-8 cannot."""
    spaced = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    return spaced.encode(errors="replace").decode()


def for_csv(text: str) -> str:
    """A spreadsheet runs a cell that starts with one of these as a formula."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def for_latex(text: str) -> str:
    pieces = re.split(r"(?<=-)(?=-)", one_line(text))  # Two hyphens would join into a dash.
    return "{}".join(piece.translate(str.maketrans(_LATEX)) for piece in pieces)
