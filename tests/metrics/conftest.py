import gzip
import sys

import pytest

from vidgraph.metrics import java, meteor


@pytest.fixture(scope="module")
def without_paraphrases(tmp_path_factory):
    """Spares the rest of a module the seconds that reading METEOR's paraphrase table takes."""
    table = tmp_path_factory.mktemp("meteor") / "empty.gz"
    table.write_bytes(gzip.compress(b""))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meteor, "bundled", lambda n: table if n.endswith(".gz") else java.bundled(n))
        yield


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """Puts a shell script where the environment's Java would be."""

    def install(script):
        program = tmp_path / "bin" / "java"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(program.with_name("python")))
        return program

    return install
