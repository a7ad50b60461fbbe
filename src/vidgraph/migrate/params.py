"""Spells a job's params as 0.2 did, so that a job which it finished does not run again."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vidgraph.migrate.aliases import REFRAMED
from vidgraph.migrate.origin import Origin
from vidgraph.workflow.dataset import DatasetPlan


def has_legacy_jobs(plans: Iterable[DatasetPlan]) -> bool:
    """Returns whether an earlier release may have finished a job of any of these data sets."""
    return any(Origin.of(plan.root).oldest < 3 for plan in plans)


def legacy_params(rule: str, params: dict[str, Any]) -> dict[str, Any]:
    """Returns the same values, with the folders in which 0.2 also looked for results of 0.1."""
    legacy = json.loads(json.dumps(params).replace(f'{REFRAMED}"', '"'))
    legacy.pop("root", None)
    for pool in (
        one["pool"] for one in (legacy, *legacy.get("readers", {}).values()) if "pool" in one
    ):
        folder = Path(pool["folder"])
        pool["released"] = str(folder.parent / "released" / "stores" / folder.name)
    if rule == "fit":
        legacy["released"] = str(Path(legacy["kept"]).with_name("released"))
    return legacy
