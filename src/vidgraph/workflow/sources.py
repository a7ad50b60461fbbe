"""Digests of code. They are of syntax trees, so comments and layout don't count."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from vidgraph.bundle import PACKAGE
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format, cache_folder, digest, file_digest

DIGESTS_FORMAT = Format("source-digests", 1)

# These shape no result. The settings' values reach each job as its params.
_PLUMBING = ("errors.py", "bundle.py", "io", "cache", "system", "settings")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def source_digest(*modules: str, named: bool = False, own_package: bool = False) -> str:
    """Of these modules, vidgraph's modules that they import, and the data files that they name.

    `named` also follows the "module:name" of specs within a package. `own_package` stays within
    the packages of `modules`. Other modules than vidgraph's are passed over.
    """
    path, known = _cached_digests()
    if (key := digest([modules, named, own_package])) not in known:
        known[key] = _parsed_digest(modules, named, own_package)
        with suppress(OSError, VidgraphError):  # Only a saving; another run may be at it too.
            DIGESTS_FORMAT.write(path, {"digests": known})
    return known[key]


@cache
def _cached_digests() -> tuple[Path, dict[str, str]]:
    """Returns the cache file for the package's present bytes, and the digests that it holds.

    Hashing the package takes a fiftieth of the time of parsing it, which every run would repeat.
    """
    files = (f for f in PACKAGE.rglob("[!.]*") if f.parent.name != "__pycache__" and f.is_file())
    content = digest({str(file.relative_to(PACKAGE)): file_digest(file) for file in files})
    path = cache_folder() / "sources" / f"{content}.json"
    with suppress(VidgraphError):
        return path, DIGESTS_FORMAT.read(path)["digests"]
    return path, {}


def _parsed_digest(modules: tuple[str, ...], named: bool, own_package: bool) -> str:
    seen = {file for name in modules if (file := _module_file(name.partition(":")[0]))}
    packages, waiting = {_package(file) for file in seen}, list(seen)
    while waiting:
        for file in _uses(waiting.pop(), named) - seen:
            if _package(file) in packages or not (own_package or _package(file) in _PLUMBING):
                seen.add(file)
                waiting += [file] if file.suffix == ".py" else []
    return digest(sorted(file_code(f) if f.suffix == ".py" else file_digest(f) for f in seen))


@cache
def file_code(file: Path) -> str:
    return digest(_shape(_tree(file)))


@cache
def _tree(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise VidgraphError(f"{file}, line {error.lineno}: {error.msg}. Fix it there.") from error


def _package(file: Path) -> str:
    return file.relative_to(PACKAGE).parts[0]


def _module_file(name: str) -> Path | None:
    first, *rest = name.split(".")
    path = PACKAGE.joinpath(*rest)
    files = (path.with_suffix(".py"), path / "__init__.py") if first == "vidgraph" and rest else ()
    return next((file for file in files if file.is_file()), None)


@cache
def _uses(file: Path, named: bool) -> frozenset[Path]:
    return frozenset(_used(file, named))


def _used(file: Path, named: bool) -> Iterator[Path]:
    for node in ast.walk(_tree(file)):
        if isinstance(node, ast.Import):
            yield from filter(None, (_module_file(alias.name) for alias in node.names))
        elif isinstance(node, ast.ImportFrom) and node.module:
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            yield from filter(None, map(_module_file, names))
        elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            if re.fullmatch(r"vidgraph[\w.]+:\w+", text):
                module = _module_file(text.partition(":")[0])
                yield from (
                    [module] if named and module and _package(module) == _package(file) else []
                )
            else:
                yield from _data_files(file.parent).get(text, ())


@cache
def _data_files(folder: Path) -> dict[str, list[Path]]:
    """Templates and tables beside a module, by the name of the file or of its plain folder."""
    return {
        path.name: [file for file in sorted(path.rglob("[!.]*")) or [path] if file.is_file()]
        for path in folder.glob("[!._]*")
        if path.suffix != ".py" and not any(path.glob("*.py"))
    }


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
