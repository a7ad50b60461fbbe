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
        help="finetune fine-tunes a pretrained model on your videos; laptop (CPU) and own-videos "
        "(GPU) train D-LSG on them; msvd, msrvtt, activitynet and paper reproduce the papers; "
        "demo, the default, runs both papers on generated clips",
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
    data = "" if arguments.preset == "demo" else "add the data that it names, and then: "
    command = f"cd {shlex.quote(str(arguments.folder))} && vidgraph run"
    print(f"Wrote {path}.\nNext: {data}{command}", file=sys.stderr)
    return 0
