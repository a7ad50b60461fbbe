"""Joins a preset, config files and overrides into checked settings for each data set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

from vidgraph.bundle import PRESETS
from vidgraph.corpus.readers import READERS
from vidgraph.errors import VidgraphError, closest
from vidgraph.features.extractors import EXTRACTORS, check_extractors
from vidgraph.features.importers import IMPORTED_STORES
from vidgraph.features.vlm import usual_frames
from vidgraph.models.families import family_of, stages_read
from vidgraph.models.settings import exact_epochs
from vidgraph.project.outside import Outside, without_outside
from vidgraph.project.sweeps import sweep_points
from vidgraph.project.variants import (
    Variant,
    check_continued,
    check_name,
    paper_defaults,
    papers,
    resolve_variants,
)
from vidgraph.settings.config import CAPTIONS_FOLDER, Config, DatasetConfig, Machine
from vidgraph.settings.extractors import TokenSettings
from vidgraph.settings.fields import SettingError, build, check_keys, choose, merge
from vidgraph.settings.served import checked_url
from vidgraph.settings.yaml_file import Written, read_yaml

log = logging.getLogger(__name__)
CONFIG_FILE = Path("config.yaml")
_RESULT_FOLDERS = ("tables", "figures", "logs", "benchmarks")
Layers = tuple[dict[str, Any], ...]  # Settings as written. Each overrides those before it.


@dataclass(frozen=True)
class Dataset:
    name: str
    config: DatasetConfig
    variants: dict[str, Variant]  # Every one that can be asked for.
    chosen: tuple[str, ...]  # Those that a whole run trains.
    full_models: dict[str, str]  # Paper -> the variant that its others are compared with.
    scored_on_boxes: tuple[str, ...]  # The papers whose variants get grounding scores.
    outside: Outside
    swept: dict[str, str]  # A point or a base -> that base.
    presets: Layers = field(compare=False)
    given: Layers = field(compare=False)  # The user's own settings, which override `presets`.

    @property
    def trained(self) -> list[str]:
        return list(dict.fromkeys([*self.chosen, *self.swept]))

    @property
    def stores(self) -> list[str]:
        """Those that the run's variants read."""
        read = (stages_read(self.variants[name].recipe) for name in self.trained)
        grounding = ["boxes"] if self.config.ground else []
        return list(dict.fromkeys([*(store for stores in read for store in stores), *grounding]))


@dataclass(frozen=True)
class Project:
    machine: Machine
    config: Config  # Without any data set's own settings.
    datasets: dict[str, Dataset]
    values: dict[str, Any] = field(compare=False)  # For JSON. `project_from` makes it again.


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_file(name: str) -> Path:
    if (name := name.lower()) not in (names := preset_names()):
        raise SettingError(
            "preset", f"no preset {name!r}{closest(name, names)}. Choose from {', '.join(names)}."
        )
    return PRESETS / f"{name}.yaml"


def choices() -> dict[str, list[str]]:
    """The settings that name a component or a paper, and the names that each may hold."""
    extractors = {f"{stage}.extractor": list(named) for stage, named in EXTRACTORS.items()}
    return {"papers": list(papers()), "data.kind": list(READERS), **extractors}


def load_project(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Project:
    """Loads a config. Later sources override earlier ones; one with a `preset` starts afresh."""
    sources = [read_yaml(path) for path in files]
    if overrides:
        sources.append(Written(overrides, "--config"))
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
    return _checked([Written(values, source)])


def machine_settings() -> Machine:
    """For commands that need no project, but should use the environment of one."""
    if CONFIG_FILE.exists():
        try:
            return load_project().machine
        except VidgraphError:
            pass  # It may be another program's config.yaml.
    return Machine()


def _checked(sources: list[Written]) -> Project:
    try:
        return _project(sources)
    except SettingError as error:
        raise VidgraphError(f"{_blame(error.place, sources)}: {error}") from error


def _blame(place: str, sources: list[Written]) -> str:
    """The last source that sets `place`, or that spoils a project that was sound without it."""
    *earlier, source = sources
    if place not in source.lines:
        for preset in _presets_of(source.values):
            if place in preset.lines and not _is_sound([preset]):
                return preset.at(preset.lines[place])
        if earlier and not _is_sound(earlier):
            return _blame(place, earlier)
    while "." in place and place not in source.lines:
        place = place.rpartition(".")[0]
    return source.at(source.lines.get(place))


def _is_sound(sources: list[Written]) -> bool:
    try:
        return bool(_project(sources))
    except SettingError:
        return False


def _presets_of(written: Mapping[str, Any]) -> list[Written]:
    """Those that these settings name, for all data sets or for one."""
    per_dataset = written.get("per_dataset")
    sections = [written, *(per_dataset.values() if isinstance(per_dataset, Mapping) else ())]
    names = [str(one.get("preset")).lower() for one in sections if isinstance(one, Mapping)]
    return [read_yaml(preset_file(name)) for name in preset_names() if name in names]


def _preset(written: Mapping[str, Any]) -> dict[str, Any]:
    name = written.get("preset")
    return read_yaml(preset_file(str(name))).values if name else {}


def _names(section: type) -> list[str]:
    return [one.name for one in fields(section)]


def _only(keys: Sequence[str], written: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in written.items() if key in keys}


def _project(sources: list[Written]) -> Project:
    given: dict[str, Any] = reduce(merge, (exact_epochs(s.values) for s in sources), {})
    written = merge(_preset(given), given)
    check_keys(written, [*_names(Config), *papers()])
    config = build(Config, _only(_names(Config), _with_frames(written)))
    if config.caption.server:
        try:
            checked_url(config.caption.server)
        except VidgraphError as error:
            raise SettingError("caption.server", str(error)) from None
    taken = (*_RESULT_FOLDERS, CAPTIONS_FOLDER) if config.caption.videos else _RESULT_FOLDERS
    for name in config.datasets:
        check_name(name, "datasets", taken)
    if not config.datasets:
        raise SettingError("datasets", "the list is empty. Name at least one.")
    keys = [*_names(DatasetConfig), *papers()]
    per_dataset = build(dict[str, dict[str, Any]], config.per_dataset, "per_dataset")
    for name, own in per_dataset.items():
        if name not in (*config.datasets, *preset_names()):
            hint = closest(name, config.datasets)
            raise SettingError(f"per_dataset.{name}", f"it is not listed in `datasets`{hint}.")
        check_keys(own, keys, f"per_dataset.{name}")
    datasets = {}
    for name in config.datasets:
        own = per_dataset.get(name, {})
        try:
            presets = _only(keys, _preset(own)), _only(keys, _preset(given))
            datasets[name] = resolve_dataset(name, presets, (_only(keys, given), own))
        except SettingError as error:
            if error.place not in Written(own, name).lines:
                raise
            raise SettingError(f"per_dataset.{name}.{error.place}", error.problem) from error
    return Project(build(Machine, _only(_names(Machine), written)), config, datasets, written)


def resolve_dataset(name: str, presets: Layers, given: Layers) -> Dataset:
    """Checks one data set's settings, and works out its variants. It raises SettingError."""
    defaults = paper_defaults(reduce(merge, (*presets, *given)).get("variants"))
    written, built_in = reduce(merge, (*presets, *given), defaults), defaults["variants"]
    check_keys(written, [*_names(DatasetConfig), *papers()])
    config = build(DatasetConfig, _only(_names(DatasetConfig), _with_frames(written)))
    for place, names in choices().items():
        config = _with_choice(config, place.split("."), names, place)
    check_extractors(config.regions, config.appearance, config.motion)
    if config.release.kind and READERS[config.data.kind].generated:
        problem = f"`{config.data.kind}` has no released features. Remove it."
        raise SettingError("release.kind", problem)
    config, outside = without_outside(config)
    points = sweep_points(config)
    variants = resolve_variants(config, written, points)
    swept = {name: point.base for name, point in points.items()}
    swept = {base: base for base in swept.values()} | swept
    for place in ("run", "also_run", "ground"):
        if unknown := [one for one in getattr(config, place) or () if one not in variants]:
            raise SettingError(place, f"no variant {unknown[0]!r}{closest(unknown[0], variants)}.")
    wanted = config.run
    if wanted is None:
        named = (key for key in variants if key not in points)
        of_papers = (key for key in named if variants[key].paper in config.papers)
        wanted = tuple(
            key for key in of_papers if key not in papers()[variants[key].paper].optional
        )
        if config.release.kind:
            wanted = _without_relations(wanted, variants)
    declared = [key for key in variants if key not in built_in and key not in points]
    chosen = tuple(dict.fromkeys((*wanted, *config.also_run, *declared, *config.ground)))
    if not (chosen or outside):
        raise SettingError("run", "there is nothing to train. Name a variant, or one of `papers`.")
    not_released = EXTRACTORS.keys() - IMPORTED_STORES if config.release.kind else set()
    for variant in (*chosen, *swept):
        check_continued(variant, variants)
        if not_released & set(stages_read(variants[variant].recipe)):
            problem = f"{variant} needs the videos themselves. Remove this, or that variant."
            raise SettingError("release.kind", problem)
    for variant in config.ground:
        if config.release.kind:
            raise SettingError("ground", "it needs the videos themselves, not a `release`.")
        if family_of(variants[variant].recipe).grounds:
            raise SettingError("ground", f"{variant} gives boxes of its own. Take it off the list.")
    full_models = {key: paper.full_model for key, paper in papers().items()}
    on_boxes = tuple(key for key, paper in papers().items() if paper.scored_on_boxes)
    return Dataset(
        name, config, variants, chosen, full_models, on_boxes, outside, swept, presets, given
    )


def _with_frames(written: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with a number in place of `sampling.frames: auto`."""
    sampling = written.get("sampling")
    if not isinstance(sampling, Mapping) or str(sampling.get("frames")).lower() != "auto":
        return written
    model = build(TokenSettings, written.get("tokens"), "tokens").model
    return merge(written, {"sampling": {"frames": usual_frames(model)}})


def _with_choice(value: Any, path: list[str], names: list[str], place: str) -> Any:
    """`value`, with the name or the names at `path` spelled as in `names`."""
    if path:
        inner = _with_choice(getattr(value, path[0]), path[1:], names, place)
        return replace(value, **{path[0]: inner})
    if isinstance(value, tuple):
        return tuple(choose(name, names, place) for name in value)
    return choose(value, names, place)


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
