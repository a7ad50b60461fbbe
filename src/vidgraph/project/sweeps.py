"""Makes a variant of each combination of a sweep's values."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from vidgraph.errors import closest
from vidgraph.io.files import digest
from vidgraph.models.settings import exact_epochs
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.fields import SettingError, merge

MOST_POINTS = 500
_LONGEST_NAME = 80
_EXAMPLE = "`{train.learning_rate: [3.0e-4, 1.0e-3]}`"


class Point(NamedTuple):
    base: str
    settings: dict[str, Any]


def sweep_points(config: DatasetConfig) -> dict[str, Point]:
    """By name, such as lsg+dropout-0.1+epochs-20."""
    points = {}
    for base, given in config.sweep.items():
        if base not in config.variants:
            hint = closest(base, config.variants)
            raise SettingError(f"sweep.{base}", f"no variant {base!r}{hint}.")
        axes = dict(_axes(given, f"sweep.{base}"))
        if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
            problem = f"these make {count:,} variants. The limit is {MOST_POINTS}."
            raise SettingError(f"sweep.{base}", problem)
        ends = [path[-1] for path in axes]
        labels = [path[-1] if ends.count(path[-1]) == 1 else ".".join(path) for path in axes]
        for values in product(*axes.values()):
            parts = (f"{label}-{_text(value)}" for label, value in zip(labels, values, strict=True))
            name = "+".join([base, *parts])
            if not re.fullmatch(rf"[\w.+-]{{,{_LONGEST_NAME}}}", name) or name in config.variants:
                name = re.sub(r"[^\w.+-]+", "_", name)[: _LONGEST_NAME - 7] + f"+{digest(name)[:6]}"
            points[name] = Point(base, exact_epochs(reduce(merge, map(_nested, axes, values), {})))
    return points


def _axes(given: Any, place: str, path: tuple[str, ...] = ()) -> Iterator[tuple[Any, list[Any]]]:
    """Each setting's path, and its values. Keys may be dotted or nested."""
    if isinstance(given, Mapping) and given:
        for key, inner in given.items():
            yield from _axes(inner, f"{place}.{key}", (*path, *str(key).split(".")))
    elif path and given not in (None, "", [], {}):
        yield path, given if isinstance(given, list) else [given]
    else:
        raise SettingError(place, f"expected settings and their values, such as {_EXAMPLE}.")


def _text(value: Any) -> str:
    return "_".join(map(_text, value)) if isinstance(value, list) else str(value)


def _nested(path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}
