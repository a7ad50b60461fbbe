"""Does what `python -m snakemake` does, with the garbage collector tuned before its imports."""

import runpy
import sys

from vidgraph.system.garbage import tune_garbage_collector

if __name__ == "__main__":
    tune_garbage_collector()
    sys.argv[0] = "snakemake"  # For its usage message.
    runpy.run_module("snakemake", run_name="__main__")
