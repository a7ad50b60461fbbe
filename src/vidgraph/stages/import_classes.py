"""Copies the detector's classifier out of a release."""

from vidgraph.features.importers.run import import_classes
from vidgraph.io.files import atomic
from vidgraph.layout import Layout
from vidgraph.settings.data import ReleaseSettings


def run(dataset: str, release: ReleaseSettings) -> None:
    with atomic(Layout(dataset).classes) as draft:
        import_classes(release, draft)
