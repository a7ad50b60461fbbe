"""Trains the relation classifier on Visual Genome's files, through the configured detector."""

from functools import partial

from vidgraph.features.network_folder import NetworkRecord
from vidgraph.graphs.relation_training import train_relations
from vidgraph.io.store_writer import StoreWriter
from vidgraph.layout import Layout
from vidgraph.runtime.devices import choose_device
from vidgraph.settings.config import Machine
from vidgraph.settings.extractors import RelationSettings
from vidgraph.stages.shared import resumable


def run(dataset: str, settings: RelationSettings, lineage: str, machine: Machine) -> None:
    layout = Layout(dataset)
    writer_for = partial(StoreWriter, resumable(layout.network("relation-examples.h5"), lineage))
    detector = NetworkRecord.load(layout.weights("regions"))
    train_relations(
        settings, detector, writer_for, layout.network("relations"), choose_device(machine.device)
    )
