"""Runs a module of this copy of vidgraph in any environment: `python -I launcher.py MODULE ...`.

Only vidgraph is taken from here. Putting its parent on the path would bring the installing
Python's other packages with it.
"""

import importlib.util
import os
import runpy
import sys
from pathlib import Path


def _adopt_package() -> None:
    spec = importlib.util.spec_from_file_location(
        "vidgraph", Path(__file__).with_name("__init__.py")
    )
    assert spec is not None and spec.loader is not None
    sys.modules["vidgraph"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["vidgraph"])


_adopt_package()  # Also in spawned processes, which import this file again.
if __name__ == "__main__":
    from vidgraph.system.garbage import tune_garbage_collector

    tune_garbage_collector()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
