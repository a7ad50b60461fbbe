"""What the Snakefile knows. Needs only what Snakemake installs."""
