"""Imports point one way, and planning needs nothing that Snakemake doesn't bring."""

import ast
import os
import subprocess
import sys
from graphlib import TopologicalSorter

from vidgraph.bundle import PACKAGE

LAYERS = [
    "__init__",
    "bundle",
    "errors",
    "io",
    "settings",
    "system",
    "cache",
    "weights",
    "tables",
    "corpus",
    "predictions",
    "video",
    "features",
    "graphs",
    "models",
    "grounding",
    "metrics",
    "importance",
    "training",
    "selftest",
    "captioning",
    "project",
    "report",
    "workflow",
    "migrate",
    "cli",
    "launcher",
    "__main__",
]
HEAVY = {"torch", "numpy", "h5py", "pandas", "av", "PIL", "matplotlib", "openpyxl", "tqdm"}


def layers_imported():
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            yield from ((file, own, n.split(".")[1]) for n in names if n.startswith("vidgraph."))


def test_no_package_imports_one_above_it():
    imports = [found for found in layers_imported() if found[2] != "migrate"]
    upward = [(f, other) for f, own, other in imports if LAYERS.index(other) > LAYERS.index(own)]
    assert len(imports) > 500 and not upward
    assert ("captioning", "training") not in {(own, other) for _, own, other in imports}


def imports_by_module():
    paths = {
        file: file.relative_to(PACKAGE.parent).with_suffix("") for file in PACKAGE.rglob("*.py")
    }
    modules = {".".join(path.parts).removesuffix(".__init__"): file for file, path in paths.items()}
    graph = {name: set() for name in modules}
    for name, file in modules.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & modules.keys()
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {n if n in modules else node.module for n in inner} & modules.keys()
    return graph


def test_no_files_import_each_other_in_a_circle():
    graph = imports_by_module()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 200


def test_migrations_run_only_where_a_folder_is_opened():
    """The workflow's own entry point is a .smk file."""
    users = {
        name
        for name, imported in imports_by_module().items()
        if "migrate" not in name and any("migrate" in other for other in imported)
    }
    assert users == {"vidgraph.captioning.folder.folder", "vidgraph.captioning.job"}


def test_planning_imports_no_heavy_library():
    script = "import sys, vidgraph.workflow.run, vidgraph.report.papers; print(*sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "vidgraph.workflow.dataset" in loaded.split() and not HEAVY & set(loaded.split())


def test_every_command_starts_without_the_environments_libraries():
    script = (
        "import sys, vidgraph.cli.main as m; [__import__(f'vidgraph.cli.{c}') for c in m.COMMANDS]"
    )
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, env=environment, text=True).split())
    assert "vidgraph.cli.doctor" in loaded
    assert not loaded & {"torch", "h5py", "pandas", "PIL", "safetensors", "huggingface_hub"}
