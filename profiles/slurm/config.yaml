# vidgraph run --workflow-profile slurm --config device=cuda cluster.gpu_partition=NAME
# Each rule states its own GPUs, memory and time. To change them, or to name your account, copy
# this folder, edit it, and give its path instead.
executor: slurm
jobs: 100
# resources:  # In use at once. Without this, 8 trainings and any number of GPUs.
#   trainings: 8
#   gpu: 100
local-cores: 2
retries: 2  # With half as much memory again. Training and extraction resume.
latency-wait: 60
rerun-triggers: [mtime, params]
rerun-incomplete: true
scheduler: greedy
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu
# set-resources:
#   fit:
#     mem_mb: 32000
