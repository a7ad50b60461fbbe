# vidgraph run --workflow-profile slurm --config device=cuda
# Each rule states its own GPUs, memory and time. To change them, or to name your account and
# partitions, copy this folder, edit it, and give its path instead.
executor: slurm
jobs: 100
resources:
  gpu: 100  # In use at once.
local-cores: 2
retries: 2  # With half as much memory and time again. Training and extraction resume.
latency-wait: 60
rerun-triggers: [mtime, params]
rerun-incomplete: true
scheduler: greedy
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu
# set-resources:
#   fit:
#     slurm_partition: gpu
#     runtime: 2880
