"""Start a project: write a commented config.yaml and a Snakefile into a folder."""

import argparse
import shlex
import sys
from pathlib import Path

from vidgraph.bundle import BUNDLE
from vidgraph.errors import VidgraphError

SNAKEFILE = """\
# For plain `snakemake`. The settings are in config.yaml, and rules of your own can go below.
try:
    from vidgraph.bundle import BUNDLE
except ImportError:  # This Snakemake runs in another Python than vidgraph.
    SNAKEFILE = {snakefile!r}
else:
    SNAKEFILE = str(BUNDLE / "Snakefile")


include: SNAKEFILE


workflow.default_target = "all"  # `include` would leave it to the first rule below.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the project's folder")
    parser.add_argument(
        "--preset",
        default="demo",
        help="demo (the default), finetune, laptop, own-videos, msvd, msrvtt, activitynet, paper",
    )


def main(arguments: argparse.Namespace) -> int:
    from vidgraph.io.files import write_text
    from vidgraph.project.load import CONFIG_FILE, preset_file

    text = preset_file(arguments.preset).read_text(encoding="utf-8")
    path = arguments.folder / CONFIG_FILE
    if path.exists() and path.read_bytes() != text.encode():
        raise VidgraphError(f"{path} exists already. Edit it, or choose another folder.")
    write_text(path, text)
    profile = Path("profiles/default/config.yaml")
    for name, content in (
        ("Snakefile", SNAKEFILE.format(snakefile=str(BUNDLE / "Snakefile"))),
        (profile, (BUNDLE / profile).read_text(encoding="utf-8")),
    ):
        if not (arguments.folder / name).exists():
            write_text(arguments.folder / name, content)
    print(
        f"Wrote {path}. Its comments say which data it needs.\n"
        f"Next: cd {shlex.quote(str(arguments.folder))} && vidgraph run",
        file=sys.stderr,
    )
    return 0
