"""Declares a setting once, and builds checked settings from what a person wrote."""

import dataclasses
import math
import re
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml

from vidgraph.errors import VidgraphError, closest

T = TypeVar("T")
_NOTHING = ("", "~", "null", "none")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class SettingError(VidgraphError):
    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"`{place}`: {problem}" if place else problem)
        self.place, self.problem = place, problem


def setting(default: Any, meaning: str, low: float | None = None, high: float | None = None) -> Any:
    """A dataclass field. A callable default, such as a section's class, is a factory."""
    metadata = {"meaning": meaning, "low": low, "high": high}
    if callable(default):
        return dataclasses.field(default_factory=default, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def plain(settings: Any) -> Any:
    """Settings as the mappings and lists that JSON holds."""
    if dataclasses.is_dataclass(settings):
        return {f.name: plain(getattr(settings, f.name)) for f in dataclasses.fields(settings)}
    if isinstance(settings, Mapping):
        return {key: plain(value) for key, value in settings.items()}
    if isinstance(settings, tuple | list):
        return [plain(value) for value in settings]
    return str(settings) if isinstance(settings, Path) else settings


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge deeply; anything else is replaced. An empty section changes nothing."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping):
            merged[key] = merge(merged[key], value)
        elif not (isinstance(merged.get(key), Mapping) and value in (None, "")):
            merged[key] = value
    return merged


hints: Callable[[Any], dict[str, Any]] = cache(typing.get_type_hints)


def build(section: type[T], given: Any, place: str = "") -> T:
    """Scalars may be text: the declared type decides, so `001` is a name and `1e-4` a rate."""
    if given in (None, ""):
        given = {}
    if not isinstance(given, Mapping):
        raise SettingError(place, f"expected `key: value` lines, but found {given!r}.")
    fields = {field.name: field for field in dataclasses.fields(section)}  # type: ignore[arg-type]
    values = {}
    for key, value in given.items():
        inner = f"{place}.{key}" if place else str(key)
        if key not in fields:
            raise SettingError(
                inner,
                f"no such setting{closest(str(key), fields)}. Choose from: {', '.join(fields)}.",
            )
        values[key] = convert(hints(section)[key], value, inner)
        _check_range(values[key], fields[key].metadata, inner)
    return section(**values)


def _check_range(value: Any, limits: Mapping[str, Any], place: str) -> None:
    if limits and isinstance(value, int | float):
        if limits["low"] is not None and value < limits["low"]:
            raise SettingError(place, f"{value} is too small. Use {limits['low']} or more.")
        if limits["high"] is not None and value > limits["high"]:
            raise SettingError(place, f"{value} is too large. Use {limits['high']} or less.")


def convert(kind: Any, value: Any, place: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return build(kind, value, place)  # type: ignore[arg-type]
    if origin in (types.UnionType, typing.Union):
        empty = value is None or (isinstance(value, str) and value.lower() in _NOTHING)
        return None if empty else convert(arguments[0], value, place)
    if origin is Literal:
        value = value.strip().lower() if isinstance(value, str) else value
        if value not in arguments:
            hint = closest(str(value), arguments)
            raise SettingError(place, f"{value!r} is not one of {', '.join(arguments)}{hint}.")
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else re.split(r"\s*,\s*", str(value))
        return tuple(convert(arguments[0], item, place) for item in items)
    if origin is dict:
        if value not in (None, "") and not isinstance(value, Mapping):
            raise SettingError(place, f"expected `name: ...` lines, but found {value!r}.")
        return {str(k): convert(arguments[1], v, f"{place}.{k}") for k, v in (value or {}).items()}
    if kind is Any:
        return value
    if kind is Path:
        return Path(value)
    return _scalar(kind, value, place)


def _scalar(kind: type, value: Any, place: str) -> Any:
    if isinstance(value, Mapping | list) or value is None or value == "":
        raise SettingError(place, f"expected one value, but found {value or 'nothing'}.")
    text = str(value).strip()
    if kind is str:
        return text
    if kind is bool:
        if text.lower() not in _TRUTH:
            raise SettingError(place, f"{text!r} is neither true nor false.")
        return _TRUTH[text.lower()]
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise SettingError(place, f"{text!r} can be read in two ways. Write it without the comma.")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise SettingError(place, f"{text!r} is not a {'whole ' if kind is int else ''}number.")
    return kind(number)


def guess_types(value: Any) -> Any:
    """For a user's own options, which declare no type: YAML's usual reading, and `1e-4`."""
    if isinstance(value, Mapping):
        return {key: guess_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [guess_types(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"-?[\d.]+e-?\d+", value):
        return float(value)
    if isinstance(value, str) and re.fullmatch(r"true|false|null|-?(0|[1-9]\d*)(\.\d+)?", value):
        return yaml.safe_load(value)
    return value
