"""Every setting, with its default and its meaning. Needs only what Snakemake installs."""
