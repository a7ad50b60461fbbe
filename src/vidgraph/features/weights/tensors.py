"""Moves weights between a module and a network's folder, and refuses any that don't fit."""

from collections.abc import Collection, Mapping
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from vidgraph.errors import VidgraphError
from vidgraph.features.network_folder import WEIGHTS_FILE

_COUNTER = "num_batches_tracked"  # Only training reads it, and older checkpoints lack it.


def save_weights(weights: Mapping[str, Tensor], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kept = {
        name: tensor.detach().cpu().contiguous().clone()  # safetensors refuses shared memory.
        for name, tensor in weights.items()
        if not name.endswith(_COUNTER)
    }
    save_file(kept, folder / WEIGHTS_FILE, {"format": "pt"})
    (folder / WEIGHTS_FILE).chmod(folder.stat().st_mode & 0o666)  # safetensors keeps it private.


def load_weights(module: nn.Module, folder: Path) -> None:
    weights = load_file(folder / WEIGHTS_FILE)
    check_weights(module, weights, folder / WEIGHTS_FILE)
    module.load_state_dict(weights, strict=False)


def check_weights(module: nn.Module, weights: Mapping[str, Tensor], source: Path | str) -> None:
    wanted, given = (
        {name: tuple(tensor.shape) for name, tensor in named.items() if not name.endswith(_COUNTER)}
        for named in (module.state_dict(), weights)
    )
    refuse_misfits(
        source,
        missing=wanted.keys() - given.keys(),
        unknown=given.keys() - wanted.keys(),
        misshapen=[
            f"{name} is {given[name]}, not {shape}"
            for name, shape in wanted.items()
            if given.get(name, shape) != shape
        ],
    )


def refuse_misfits(
    source: Path | str,
    missing: Collection[str],
    unknown: Collection[str],
    misshapen: Collection[str],
) -> None:
    """A layer left at its random start would still make features, only worthless ones."""
    faults = {"missing": missing, "unknown to the model": unknown, "of another shape": misshapen}
    lines = [
        f"  {len(names)} {fault}: {'; '.join(sorted(names)[:3])}"
        for fault, names in faults.items()
        if names
    ]
    if lines:
        raise VidgraphError(
            f"The weights in {source} don't fit the configured model:\n"
            + "\n".join(lines)
            + "\nSet `model` and `weights` to a pair that belongs together."
        )


def without(weights: Mapping[str, Tensor], prefixes: tuple[str, ...]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in weights.items() if not name.startswith(prefixes)}
