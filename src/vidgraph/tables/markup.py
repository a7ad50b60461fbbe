"""Removes what a chat model writes around its answer: the prompt, reasoning and special tokens."""

import json
import re
from contextlib import suppress

_FLAGS = re.DOTALL | re.IGNORECASE
_LINE_END = r"[ \r]*\n"
_USER = (
    r"(?:<[^<>\s]{1,40}>\s*)*"
    rf"(?:(?:#+ *)?(?:system|user|human|question|instruction) *:|(?:system|user){_LINE_END})"
)
# Each matches up to where the answer starts.
_PROMPTS = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        r".*(?:<\|im_start\|>assistant|<start_of_turn>model|\[/INST]"
        r"|<[|｜](?:assistant|chatbot_token)[|｜]>:?|assistant<\|end_header_id\|>)",
        # Decoding without special tokens leaves only the roles' names.
        rf"{_USER}.*(?:(?:assistant|\banswer|\bresponse|\n(?:ai|gpt)) *:"
        rf"|(?:assistant|\nmodel)(?:{_LINE_END}|$))",
        rf"(?:.*\n)?(?:(?:#+ *)?assistant *:|assistant{_LINE_END}|#+ *response *:)",
        r"(?-i:.*\sASSISTANT:|Q:.*?\sA:)",
    )
]
_REASONING = re.compile(
    r".*(?:</(?:think|thinking|reasoning)>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>"
    r"|<answer>)",
    _FLAGS,
)
# `<unk>` and `<person>` stand for words, so they stay.
_TOKENS = (
    r"(?:<think(?:ing)?>|\[THINK]|◁think▷).*"  # Reasoning that was cut off before any answer.
    r"|</answer>.*|<[|｜][^<>\s]{1,40}[|｜]>|<(?:end_of|extra_id)_\w+>|(?-i:\[(?:CLS|SEP|PAD)])"
    r"|</?(?:s|pad|[bes]os|start|end|image|video|caption|description|summary|output|response)>"
    r"|^startseq\b|\bendseq$"
)
_SPECIAL_TOKENS = re.compile(_TOKENS, _FLAGS)
_MARKUP = re.compile(
    rf"{_TOKENS}|```(?:\w+\n)?|^[#* ]*(?:caption|answer)\**(?::|{_LINE_END})|\*\*"
    r"|\n(?:user|human):.*",  # A model that doesn't stop goes on to write the next question.
    _FLAGS,
)
_ONE_FIELD = re.compile(r'\s*(\{\s*"[^"]*"\s*:)\s*(".*")\s*\}\s*', re.DOTALL)  # Of JSON.
_MAY_HOLD_A_PROMPT = re.compile(r"[<\[:\n]")


def split_markup(text: str) -> tuple[str, str]:
    """Return a model's answer, and the markup that was around it."""
    answer, markup = _split(text, [*_PROMPTS, _REASONING], _MARKUP)
    if found := _ONE_FIELD.fullmatch(answer):
        with suppress(ValueError):
            return json.loads(found[2], strict=False), markup + found[1]
    return answer, markup


def without_reasoning(turn: str) -> str:
    """Return the answer in an assistant's turn, which holds no prompt. Its Markdown stays."""
    return _split(turn, [_REASONING], _SPECIAL_TOKENS)[0]


def prompt_in(text: str) -> str:
    """Return the prompt that stands before an answer, or nothing."""
    prompts = _PROMPTS if _MAY_HOLD_A_PROMPT.search(text) else ()
    return next((found[0] for prompt in prompts if (found := prompt.match(text))), "")


def _split(text: str, openings: list[re.Pattern[str]], marks: re.Pattern[str]) -> tuple[str, str]:
    answer, removed = text.strip(), ""
    for pattern in openings:
        if found := pattern.match(answer):
            answer, removed = answer[found.end() :].lstrip(), removed + found[0]
    removed += "".join(marks.findall(answer))
    if not removed:
        return text, ""
    spaced = marks.sub(lambda found: "" if found[0] == "**" else " ", answer)
    return re.sub(" {2,}", " ", spaced).strip(), removed
