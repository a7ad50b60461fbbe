#!/usr/bin/env bash
# with_slurm.sh COMMAND...: starts a one-node SLURM cluster, runs the command, and stops it.
# Needs root, and Debian's slurm-wlm and munge. The cluster lives in a namespace of its
# own, with loopback only, so its jobs have no internet and nothing else can reach it.
set -euo pipefail
if [[ -z ${INSIDE_CLUSTER:-} ]]; then
    INSIDE_CLUSTER=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
# With 127.0.0.1 alone, the resolver reports no usable address to SLURM.
ip address add 127.0.0.2/8 dev lo

state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=vidgraph-test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8 RealMemory=200000 Gres=gpu:2
GresTypes=gpu
EnforcePartLimits=ALL
PartitionName=cpu Nodes=node Default=YES MaxTime=2:00:00
PartitionName=gpu Nodes=node MaxTime=2:00:00
CONF
# Made-up GPUs. SLURM only asks that each has a device file.
printf 'Name=gpu File=/dev/%s\n' null zero >"$state/gres.conf"

daemons=()
stop() {
    scancel --user root 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
trap stop EXIT
start() {
    "$@" >>"$state/daemons.log" 2>&1 &
    daemons+=($!)
}
until_true() {
    for _ in $(seq 120); do
        eval "$1" && return
        sleep 0.5
    done
    cat "$state/daemons.log" >&2
    return 1
}

mungekey --create --keyfile "$state/munge.key"
start munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed"
until_true '[[ -S $state/munge.socket ]]'
start slurmctld -D
start slurmd -D -N node
until_true '[[ $(sinfo --noheader --partition cpu --format %t 2>/dev/null) == idle ]]'
"$@"
