"""Joins a preset, config files and overrides into checked settings for each data set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, reduce
from pathlib import Path
from typing import Any

from vidgraph.bundle import PRESETS
from vidgraph.corpus.readers import READERS
from vidgraph.errors import VidgraphError, closest
from vidgraph.models.families import stages_read
from vidgraph.project.variants import Variant, check_name, resolve_variants
from vidgraph.settings.config import Config, DatasetConfig, Machine
from vidgraph.settings.fields import SettingError, build, merge, plain
from vidgraph.settings.yaml_file import Written, read_yaml

log = logging.getLogger(__name__)
CONFIG_FILE = Path("config.yaml")
_RESULT_FOLDERS = ("tables", "figures", "logs", "benchmarks")


@dataclass(frozen=True)
class Dataset:
    name: str
    config: DatasetConfig
    variants: dict[str, Variant]  # Every one that can be asked for.
    chosen: tuple[str, ...]  # Those that a whole run trains.
    full_models: dict[str, str]  # Paper -> the variant that its others are compared with.
    scored_on_boxes: tuple[str, ...]  # The papers whose variants get grounding scores.


@dataclass(frozen=True)
class Project:
    machine: Machine
    datasets: dict[str, Dataset]
    values: dict[str, Any] = field(compare=False)  # For JSON. `project_from` makes it again.


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_file(name: str) -> Path:
    if name not in (names := preset_names()):
        raise SettingError(
            "preset", f"no preset {name!r}{closest(name, names)}. Choose from {', '.join(names)}."
        )
    return PRESETS / f"{name}.yaml"


@cache
def paper_defaults() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("papers.yaml")).values


def load_project(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Project:
    """Each source goes over the one before, but a source that names a preset starts afresh."""
    sources = [read_yaml(path) for path in files]
    if overrides:
        sources.append(Written("--config", dict(overrides)))
    if not any("preset" in source.values for source in sources):
        if CONFIG_FILE.exists():
            sources.insert(0, read_yaml(CONFIG_FILE))
        elif not files:
            raise VidgraphError(
                f"There is no {CONFIG_FILE} in {Path.cwd()}. Make one with `vidgraph init .`"
            )
    start = max((i for i, source in enumerate(sources) if "preset" in source.values), default=0)
    return _checked(sources[start:])


def project_from(values: Mapping[str, Any], source: str) -> Project:
    """From these settings alone, typed or as text. `source` names them in errors."""
    return _checked([Written(source, dict(values))])


def _checked(sources: list[Written]) -> Project:
    try:
        return _project(reduce(merge, (source.values for source in sources), {}))
    except SettingError as error:
        raise VidgraphError(f"{_where(error.place, sources)}: {error}") from error


def machine_settings() -> Machine:
    """For commands that need no project, but should use the environment of one."""
    if CONFIG_FILE.exists():
        try:
            return load_project().machine
        except VidgraphError:
            pass  # It may be another program's config.yaml.
    return Machine()


def _where(place: str, sources: list[Written]) -> str:
    for source in reversed(sources):
        lines = [n for key, n in source.lines.items() if f".{key}".endswith(f".{place}")]
        if lines:
            return f"{source.source}, line {lines[0]}"
    return sources[-1].source


def _preset(written: Mapping[str, Any]) -> dict[str, Any]:
    name = written.get("preset")
    return read_yaml(preset_file(str(name))).values if name else {}


def _only(section: type, written: Mapping[str, Any]) -> dict[str, Any]:
    return {f.name: written[f.name] for f in fields(section) if f.name in written}


def _project(written: dict[str, Any]) -> Project:
    written = merge(_preset(written), written)
    config = build(Config, written)
    for name in config.datasets:
        check_name(name, "datasets", _RESULT_FOLDERS)
    if not config.datasets:
        raise SettingError("datasets", "the list is empty. Name at least one.")
    for name in config.per_dataset:
        if name not in (*config.datasets, *preset_names()):
            hint = closest(name, config.datasets)
            raise SettingError(f"per_dataset.{name}", f"it is not listed in `datasets`{hint}.")
    shared = _only(DatasetConfig, written)
    datasets = {
        name: _dataset(name, shared, config.per_dataset.get(name)) for name in config.datasets
    }
    return Project(build(Machine, _only(Machine, written)), datasets, plain(written))


def _dataset(name: str, shared: dict[str, Any], own: Any) -> Dataset:
    build(DatasetConfig, own, f"per_dataset.{name}")
    own = own or {}
    layers = (paper_defaults(), _only(DatasetConfig, _preset(own)), shared, own)
    config = build(DatasetConfig, reduce(merge, layers))
    _check_extractors(config)
    variants = resolve_variants(config)
    for variant in config.run or ():
        if variant not in variants:
            raise SettingError("run", f"no variant {variant!r}{closest(variant, variants)}.")
    wanted = config.run
    if wanted is None:
        wanted = tuple(key for key, variant in variants.items() if variant.paper in config.papers)
        if config.release.kind:
            wanted = _without_relations(wanted, variants)
    declared = [key for key in variants if key not in paper_defaults()["variants"]]
    if not (chosen := tuple(dict.fromkeys((*wanted, *declared)))):
        raise SettingError("run", "there is nothing to train. Name a variant, or one of `papers`.")
    return Dataset(name, config, variants, chosen, {"dlsg": "d-lsg", "hast": "knn-hast"}, ("hast",))


def _without_relations(names: tuple[str, ...], variants: dict[str, Variant]) -> tuple[str, ...]:
    """The classifier would learn from one detector's features, and be applied to another's."""
    dropped = [name for name in names if "relation" in stages_read(variants[name].recipe)]
    if dropped:
        log.warning(
            "Not training %s: the relation classifier needs the detector behind the imported "
            "features. If `regions` names that detector, list the variants under `run`.",
            ", ".join(dropped),
        )
    return tuple(name for name in names if name not in dropped)


def _check_extractors(config: DatasetConfig) -> None:
    if config.appearance.extractor == "trained" and config.regions.extractor != "trained":
        raise SettingError(
            "appearance.extractor",
            "`trained` is the trained detector's backbone. Choose `timm` or `transformers`.",
        )
    if config.release.kind and READERS[config.data.kind].generated:
        raise SettingError(
            "release.kind", f"`{config.data.kind}` has no released features. Remove it."
        )
