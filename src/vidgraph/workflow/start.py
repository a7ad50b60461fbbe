"""Does what `python -m snakemake` does, with the garbage collector tuned before its imports."""

import sys

from vidgraph.system.garbage import tune_garbage_collector

if __name__ == "__main__":
    tune_garbage_collector()
    from snakemake.cli import main

    sys.argv[0] = "snakemake"  # For its usage message.
    main()
