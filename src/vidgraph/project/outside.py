"""The entries of `variants` that are another system's predictions or server, and no recipe."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.metrics.scores import CONTROLS
from vidgraph.project.variants import check_name, paper_defaults, papers
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.fields import SettingError, build, check_keys
from vidgraph.settings.served import EXAMPLE_URL, ServedSettings, checked_url

Outside = dict[str, tuple[str, ...] | ServedSettings]  # Each system's files, or its server.


def without_outside(config: DatasetConfig) -> tuple[DatasetConfig, Outside]:
    """Return the config of what is trained here, and where the other systems' captions are."""
    outside: Outside = {}
    taken = (*papers(), *paper_defaults()["variants"], *CONTROLS)
    for name, given in config.variants.items():
        place = f"variants.{name}"
        if isinstance(given, Mapping) and "predictions" in given:
            check_name(name, place, taken)
            check_keys(given, ["predictions"], place)
            files = given["predictions"]
            files = files if isinstance(files, list) and files else [files]  # A comma is no list.
            outside[name] = build(tuple[str, ...], files, f"{place}.predictions")
        elif isinstance(given, Mapping) and {"server", "served_model"} & given.keys():
            check_name(name, place, taken)
            if config.release.kind:
                raise SettingError(place, "it needs the videos themselves, not a `release`.")
            outside[name] = _served(given, place)
    if name := next((name for name in config.ground if name in outside), ""):
        raise SettingError("ground", f"{name} is not trained here. Use `vidgraph ground` for it.")

    def own(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in outside)

    variants = {name: config.variants[name] for name in own(tuple(config.variants))}
    run, also_run = config.run and own(config.run), own(config.also_run)
    return replace(config, variants=variants, run=run, also_run=also_run), outside


def _served(given: Mapping[str, Any], place: str) -> ServedSettings:
    check_keys(given, [one.name for one in fields(ServedSettings)], place)
    if not (settings := build(ServedSettings, given, place)).server:
        raise SettingError(place, f"it needs an address, such as `server: {EXAMPLE_URL}`.")
    try:
        return replace(settings, server=checked_url(settings.server))
    except VidgraphError as error:
        raise SettingError(f"{place}.server", str(error)) from None
