"""Trains the relation classifier on Visual Genome's files, through the configured detector."""

from vidgraph.devices import choose_device
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.graphs.relation_training import train_relations
from vidgraph.layout import Layout
from vidgraph.settings.config import Machine
from vidgraph.settings.extractors import RelationSettings


def run(dataset: str, settings: RelationSettings, machine: Machine) -> None:
    layout = Layout(dataset)
    detector = NetworkRecord.load(layout.weights("regions"))
    train_relations(settings, detector, layout.network("relations"), choose_device(machine.device))
