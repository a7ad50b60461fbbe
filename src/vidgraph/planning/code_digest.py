"""Names the code behind a stage, so that a change to it reruns the stage and a comment doesn't."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from vidgraph.bundle import PACKAGE
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest, file_digest

# These shape no result. The settings' values reach each job as its arguments.
_NEUTRAL = ("settings", "errors", "io", "layout", "runtime", "bundle")
_DATA = (".yaml", ".json", ".css", ".js", ".j2")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def module_file(name: str) -> Path | None:
    first, *rest = name.split(".")
    path = PACKAGE.joinpath(*rest).with_suffix(".py")
    return path if first == "vidgraph" and rest and path.is_file() else None


@cache
def code_digest(*files: Path) -> str:
    """Of these files, the vidgraph modules that they import, and those modules' data files."""
    seen, waiting = set(files), list(files)
    while waiting:
        new = set(_parse(waiting.pop())[1]) - seen
        seen |= new
        waiting += new
    data = {name for file in seen for name in _data_digests(file.parent)}
    return digest([sorted(_parse(file)[0] for file in seen), sorted(data)])


@cache
def _parse(file: Path) -> tuple[str, tuple[Path, ...]]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise VidgraphError(f"{file}, line {error.lineno}: {error.msg}. Fix it there.") from error
    imported = (path for name in _imports(tree) if (path := module_file(name)))
    return digest(_shape(tree)), tuple(path for path in imported if _counts(path))


def _counts(path: Path) -> bool:
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py") not in _NEUTRAL


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _shape(node: Any) -> Any:
    """The syntax tree, less docstrings and the empty fields in which Python's versions differ."""
    if isinstance(node, list):
        return [_shape(item) for item in node]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
        fields["body"] = node.body[1:]
    if isinstance(node, ast.JoinedStr):
        fields["values"] = [v for v in node.values if getattr(v, "value", None) != ""]
    return [type(node).__name__, {k: _shape(v) for k, v in fields.items() if v not in (None, [])}]


@cache
def _data_digests(folder: Path) -> tuple[str, ...]:
    """Templates and tables that lie in a package's folder, or in a plain folder within it."""
    if not folder.is_relative_to(PACKAGE) or folder == PACKAGE:
        return ()
    found = []
    for path in folder.glob("[!._]*"):
        if path.is_dir() and not (path / "__init__.py").exists():
            found += [file for file in path.rglob("[!.]*") if file.is_file()]
        elif path.is_file():
            found.append(path)
    return tuple(file_digest(path) for path in found if path.suffix in _DATA)
