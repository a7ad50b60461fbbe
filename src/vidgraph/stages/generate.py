"""Makes the `shapes` data set."""

from dataclasses import replace

from vidgraph.corpus.shapes.generate import generate
from vidgraph.corpus.types import Corpus
from vidgraph.io.files import atomic
from vidgraph.layout import Layout
from vidgraph.settings.data import ShapesSettings


def run(dataset: str, shapes: ShapesSettings) -> None:
    folder = Layout(dataset).generated
    with atomic(folder) as draft:
        generate(draft, shapes)
        corpus = Corpus.load(draft / "corpus.json")
        files = {v: path.replace(str(draft), str(folder), 1) for v, path in corpus.files.items()}
        replace(corpus, files=files).save(draft / "corpus.json")
