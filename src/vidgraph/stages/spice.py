"""Fetches or checks SPICE's jars, apart from scoring, which may run without the internet."""

from vidgraph.io.files import Format
from vidgraph.layout import Layout
from vidgraph.metrics.spice_jars import find_spice_jars

SPICE_FORMAT = Format("spice-jars", 1)


def run(dataset: str, choice: str) -> None:
    jars = [jar.name for jar in find_spice_jars(choice) or ()]
    SPICE_FORMAT.write(Layout(dataset).spice, {"jars": jars})
