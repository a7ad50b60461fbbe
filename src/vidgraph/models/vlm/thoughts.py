"""The tags around a reasoning model's thoughts, which are never part of a caption."""

import re

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
_OPENING, _CLOSING = ("|".join(map(re.escape, tags)) for tags in (TAGS, TAGS.values()))
# The opening tag may be part of the prompt, and a thought may never close.
THOUGHTS = re.compile(rf"\A.*({_CLOSING})|({_OPENING}).*", re.DOTALL)
_AROUND_ANSWER = re.compile(r"</?answer>|<\|(begin|end)_of_box\|>")  # As GLM-4.1V writes them.


def answer_of(text: str) -> str:
    """Return what a model wrote, without its thoughts and the tags around its answer."""
    return _AROUND_ANSWER.sub("", THOUGHTS.sub("", text)).strip()


def closing(prompt: str) -> str:
    """Return what ends a thought that the prompt has just opened, so that the answer comes next.

    That is how such a model's chat template writes an answer that has no reasoning.
    """
    return next((f"\n{end}\n\n" for tag, end in TAGS.items() if prompt.rstrip().endswith(tag)), "")


def empty_thought(answer: str) -> str:
    """Return an empty thought in the tags of the one that an answer starts with, if it does."""
    return next((f"{tag}\n{closing(tag)}" for tag in TAGS if answer.lstrip().startswith(tag)), "")
