import shutil

import pytest

from vidgraph.bundle import PACKAGE
from vidgraph.planning import code_digest as module

STAGES = ("decode", "train", "table")


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    """The stages whose digest changes when text is added to a file of a copy of the package."""
    package = shutil.copytree(PACKAGE, tmp_path / "vidgraph")
    monkeypatch.setattr(module, "PACKAGE", package)

    def forget():
        for function in (module.code_digest, module._parse, module._data_digests):
            function.cache_clear()

    def digests():
        forget()
        return {stage: module.code_digest(package / "stages" / f"{stage}.py") for stage in STAGES}

    def change(file, edit):
        before = digests()
        (package / file).write_text(edit((package / file).read_text()))
        return [stage for stage, digest in digests().items() if digest != before[stage]]

    yield change
    forget()


def test_comments_and_docstrings_rerun_nothing(changed_by):
    assert not changed_by("training/loop.py", lambda s: s.replace('"""', '"""More. ', 1) + "# x\n")


def test_code_reruns_the_stages_that_import_it(changed_by):
    assert changed_by("training/batches.py", lambda text: text + "LIMIT = 1\n") == ["train"]
    assert changed_by("video/index.py", lambda text: text + "LIMIT = 1\n") == ["decode"]
