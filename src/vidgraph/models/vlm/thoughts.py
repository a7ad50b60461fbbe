"""The tags around a reasoning model's thoughts, which are never part of a caption."""

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}


def closing(prompt: str) -> str:
    """Return what ends a thought that the prompt has just opened, so that the answer comes next.

    That is how such a model's chat template writes an answer that has no reasoning.
    """
    return next((f"\n{end}\n\n" for tag, end in TAGS.items() if prompt.rstrip().endswith(tag)), "")


def empty_thought(answer: str) -> str:
    """Return an empty thought in the tags of the one that an answer starts with, if it does."""
    return next((f"{tag}\n{closing(tag)}" for tag in TAGS if answer.lstrip().startswith(tag)), "")
