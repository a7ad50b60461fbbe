"""Removes what a chat model writes around its answer: the prompt, reasoning and special tokens."""

import re

_USER = (
    r"(?:<[^<>\s]{1,40}>\s*)*"
    r"(?:(?:#+ *)?(?:system|user|human|question|instruction) *:|(?:system|user)\n)"
)
# Each matches up to where the answer starts.
_BEFORE_THE_ANSWER = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r".*(?:<\|im_start\|>assistant|<start_of_turn>model|<\|assistant\|>|\[/INST]"
        r"|assistant<\|end_header_id\|>)",
        # Decoding without special tokens leaves only the roles' names.
        rf"{_USER}.*(?:(?:assistant|\banswer|\bresponse) *:|(?:assistant|\nmodel)(?:\n|$))",
        r"(?:.*\n)?(?:(?:#+ *)?assistant *:|assistant\n|#+ *response *:)",
        r".*\s(?-i:ASSISTANT:)",
        r".*(?:</think(?:ing)?>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>|<answer>)",
    )
]
# `<unk>` stands for a word, so it stays.
_MARKUP = re.compile(
    r"(?:<think(?:ing)?>|\[THINK]|◁think▷).*"  # Reasoning that was cut off before any answer.
    r"|<[|｜][^<>\s]{1,40}[|｜]>|<end_of_\w+>|\[(?:CLS|SEP|PAD)]"
    r"|</?(?:s|pad|[bes]os|start|end|image|video|answer|caption)>|```(?:\w+\n)?|\*\*",
    re.DOTALL,
)


def split_markup(text: str) -> tuple[str, str]:
    """Return a model's answer, and the markup that was around it."""
    answer, removed = text.strip(), ""
    for pattern in _BEFORE_THE_ANSWER:
        if found := pattern.match(answer):
            answer, removed = answer[found.end() :].lstrip(), removed + found[0]
    removed += "".join(_MARKUP.findall(answer))
    if not removed:
        return text, ""
    spaced = _MARKUP.sub(lambda found: "" if found[0] == "**" else " ", answer)
    return re.sub(" {2,}", " ", spaced).strip(), removed
