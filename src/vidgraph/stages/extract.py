"""Runs the regions, appearance or motion network over a shard's frames."""

from vidgraph.features.network_folder import NetworkRecord
from vidgraph.features.shards import extract_shard
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.stages.shared import resumable


def run(dataset: str, stage: str, shard: str, lineage: str, machine: Machine) -> None:
    layout = Layout(dataset)
    record = NetworkRecord.load(layout.weights(stage))
    out = resumable(layout.store(stage, shard), lineage)
    extract_shard(record, layout.store("frames", shard), out, choose_device(machine.device))
