import logging
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from vidgraph.system.garbage import tune_garbage_collector

tune_garbage_collector()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")
SHARED_RUNS = ("finished", "trained")  # Fixtures of tests/workflow.
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def _own_logging():
    """`main` sets up the package's logger, which must not reach the next test or fixture."""
    yield
    logger = logging.getLogger("vidgraph")
    logger.setLevel(logging.NOTSET)
    logger.handlers = []


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the clone. It is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        flags = BROWSER_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        yield driver.chromium.launch(executable_path=chromium, args=flags)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the groups of most tests.


def group_of(item):
    """Tests that share a costly fixture go to one process, so that it is made once."""
    if not item.get_closest_marker("workflow"):
        return item.path.parent.name
    return next((name for name in SHARED_RUNS if name in item.fixturenames), item.path.stem)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Puts the longest groups first, so that the workers end together."""
    sizes = Counter(map(group_of, items))

    def rank(item):
        group = group_of(item)
        if item.get_closest_marker("workflow"):
            return 0, group not in SHARED_RUNS
        return 1, -sizes[group]

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if item.get_closest_marker("workflow"):
            item.add_marker(pytest.mark.slow)
    if hasattr(config, "workerinput"):
        items.sort(key=rank)
