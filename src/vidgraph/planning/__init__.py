"""What each job needs. It runs inside Snakemake, so it imports no torch."""
