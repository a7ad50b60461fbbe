"""Copies the detector's classifier out of its network, so that training needs no more of it."""

from vidgraph.features.detector_classes import DetectorClasses
from vidgraph.features.fetch import locate_network
from vidgraph.features.network_folder import NetworkRecord
from vidgraph.io.files import atomic
from vidgraph.layout import Layout


def run(dataset: str) -> None:
    layout = Layout(dataset)
    network = locate_network(NetworkRecord.load(layout.weights("regions")))
    with atomic(layout.classes) as draft:
        draft.mkdir()
        DetectorClasses.load(network).save(draft)
