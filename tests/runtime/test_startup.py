"""What spares each run and each job some of its start."""

import sys

import pytest

from tests.workflow.projects import call
from vidgraph.bundle import LAUNCHER
from vidgraph.workflow import sources

ALLOCATING = """
import gc, weakref
class Cycle: pass
cycle = Cycle()
cycle.itself, alive = cycle, weakref.ref(cycle)
del cycle
before = gc.get_stats()[2]["collections"]
kept = [[] for _ in range(300_000)]
print(gc.get_stats()[2]["collections"] - before, alive())
"""


def test_a_launched_module_piles_up_objects_with_no_full_collection_and_frees_cycles(tmp_path):
    (tmp_path / "allocating.py").write_text(ALLOCATING)
    plain = call(tmp_path, sys.executable, "allocating.py").stdout.split()
    launched = call(tmp_path, sys.executable, "-P", LAUNCHER, "allocating", env={"PYTHONPATH": "."})
    assert int(plain[0]) > 0 and launched.stdout.split() == ["0", "None"]


@pytest.fixture
def next_run(tmp_path, monkeypatch):
    """Returns the digest that a new process would give, of a package of two files."""
    (package := tmp_path / "vidgraph").mkdir()
    (package / "first.py").write_text("import vidgraph.second")
    (package / "second.py").write_text("LIMIT = 1")
    monkeypatch.setattr(sources, "PACKAGE", package)
    monkeypatch.setenv("VIDGRAPH_CACHE", str(tmp_path / "cache"))

    def forget():
        for function in (sources._cached_digests, sources._tree, sources._uses, sources.file_code):
            function.cache_clear()

    def digest(**options):
        forget()
        return sources.source_digest("vidgraph.first", **options)

    yield digest
    forget()


def test_code_is_parsed_again_only_after_an_edit(next_run, tmp_path):
    first = next_run()
    assert next_run() == first and sources._tree.cache_info().misses == 0
    assert next_run(own_package=True) != first
    (tmp_path / "vidgraph/second.py").write_text("LIMIT = 2")
    assert next_run() != first
    (tmp_path / "vidgraph/second.py").write_text("LIMIT = 1  # A comment.")
    assert next_run() == first


def test_a_damaged_or_unwritable_cache_gives_the_same_digest(next_run, tmp_path, monkeypatch):
    first = next_run()
    [cached] = (tmp_path / "cache").rglob("*.json")
    cached.write_text(cached.read_text()[:-9])
    assert next_run() == first
    monkeypatch.setenv("VIDGRAPH_CACHE", str(cached))  # A file, since root may write anywhere.
    assert next_run() == first
