"""Fetches and checks a pretrained network, or records one that this run trained."""

from dataclasses import replace
from typing import Any, get_type_hints

from vidgraph.features.fetch import fetch_network
from vidgraph.features.network_folder import record_of
from vidgraph.io.files import atomic, link_tree
from vidgraph.layout import Layout
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.fields import build


def run(dataset: str, stage: str, settings: Any) -> None:
    layout = Layout(dataset)
    section = build(get_type_hints(DatasetConfig)[stage], settings)
    if section.extractor == "trained":
        record = record_of(
            stage, layout.network("motion" if stage == "motion" else "regions"), section
        )
    else:
        record = fetch_network(stage, section)
        if not record.refetchable:  # Results must not depend on this machine's cache.
            with atomic(kept := layout.weights(stage).with_suffix("")) as draft:
                link_tree(record.folder, draft)
            record = replace(record, folder=kept)
    record.save(layout.weights(stage))
