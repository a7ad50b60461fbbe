"""The files that travel with the package: the Snakefile, presets, profiles and environments."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a clone has them at its root.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
PRESETS = BUNDLE / "workflow" / "presets"
LAUNCHER = PACKAGE / "launcher.py"
COMMAND = "VIDGRAPH_COMMAND"  # The variable by which `vidgraph run` tells what was typed.
PLAIN = "VIDGRAPH_PLAIN"  # Is set if our progress takes the place of Snakemake's messages.
CONFIG_FILES = "VIDGRAPH_RUN_CONFIG_FILES"  # How `vidgraph run` names them to the workflow.
