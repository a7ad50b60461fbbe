"""Follows a page of the manual as its reader would, with tiny models under the real ones' names."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

from tests.workflow.projects import CLONE, COMMAND, call

# These install packages, or start this test suite. test_wheel.py and CI itself run their like.
NOT_RUN = re.compile(r"pip install |python3 -m venv |\. \S+/activate$|\./run test\b")
# In a clone, ./run installs vidgraph and then does the same.
_PRELUDE = f"""
set -e
vidgraph() {{ {shlex.join(COMMAND)} "$@"; }}
./run() {{ if [[ $1 == vidgraph ]]; then "$@"; else vidgraph run "$@"; fi; }}
"""


def steps(page):
    """Yield the language and text of each command of a page, and of each file that it shows."""
    for block in MarkdownIt().parse((CLONE / page).read_text(encoding="utf-8")):
        if block.type == "fence" and block.info == "sh":
            for line in block.content.replace("\\\n", "").splitlines():
                if line and not NOT_RUN.match(line):
                    yield "sh", re.sub(r" +# .*", "", line)
        elif block.type == "fence":
            yield block.info, block.content


class Terminal:
    """A shell that keeps its folder between commands, with a home of its own and no internet."""

    def __init__(self, folder, home):
        self.folder, self.home = folder, home
        self.environment = {"HOME": home, "HF_HOME": home / "huggingface", "HF_HUB_OFFLINE": 1}
        self.history = []  # Each command, with how it ended.

    def cached(self, model):
        """Return the folder from which Hugging Face's cache would serve a model."""
        name, _, commit = model.partition("@")
        commit = commit or "0" * 40
        root = self.home / "huggingface/hub" / f"models--{name.replace('/', '--')}"
        (root / "refs").mkdir(parents=True)
        (root / "refs/main").write_text(commit)
        return root / "snapshots" / commit

    def run(self, command):
        place = self.home / "folder"
        script = f"{_PRELUDE}{command}\npwd > {shlex.quote(str(place))}"
        done = call(self.folder, "bash", "-c", script, env=self.environment)
        self.history.append((command, done))
        self.folder = Path(place.read_text().rstrip("\n"))

    def last(self, start):
        """Return how the last command that starts with these words ended."""
        return [done for command, done in self.history if command.startswith(start)][-1]
