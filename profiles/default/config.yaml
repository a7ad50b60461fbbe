# Snakemake finds this beside the Snakefile. Options on the command line override it.
cores: all
# A rule's params hold its settings and a digest of its code. The other triggers would rerun
# everything for a moved folder or another environment.
rerun-triggers: [mtime, params]
rerun-incomplete: true
scheduler: greedy
