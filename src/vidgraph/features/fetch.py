"""Fetches a stage's network, finds it again from its record, and loads its extractor.

Most networks are copied into the cache. A model of gigabytes is used in place: its record's folder
is absolute or else its name on the hub, and its record's digest is its revision.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from vidgraph.errors import VidgraphError
from vidgraph.features.extractors import extractor_of, spec_of
from vidgraph.io.files import digest, write_text
from vidgraph.settings.extractors import ExtractorSettings
from vidgraph.settings.fields import to_json
from vidgraph.weights import network_cache as cache
from vidgraph.weights.download import is_address
from vidgraph.weights.network_folder import NetworkRecord, in_place_record, settings_of

if TYPE_CHECKING:
    import torch

    from vidgraph.features.batching import Extractor


def fetch_network(stage: str, settings: ExtractorSettings) -> NetworkRecord:
    """Fetch the network that a stage's settings name. Local files are read anew each time."""
    spec, pin, values = extractor_of(stage, settings), _pin(stage, settings), to_json(settings)
    if spec.in_place:
        # `vidgraph caption` pins models of any family.
        resolve_name(spec.in_place)(model_config(stage, settings), settings.model)
        record = in_place_record(stage, settings, resolve_revision(stage, settings))
        locate_network(record)
        pin_revision(stage, settings, record.digest)
        return record
    assert spec.prepare, f"a `{settings.extractor}` network is made by the run, not fetched"
    refetchable = not (
        Path(settings.model.removeprefix("hf-hub:")).expanduser().exists()
        or (values.get("weights") and not is_address(values["weights"]))
        or values.get("class_names")
    )
    make = partial(_prepare, spec.prepare, settings)
    folder = cache.get_or_make(settings.model, make, pin, reuse=refetchable)
    return NetworkRecord(stage, folder, folder.name, refetchable, values)


def _prepare(function: str, settings: ExtractorSettings, folder: Path) -> None:
    resolve_name(function)(settings, folder)


def resolve_revision(stage: str, settings: ExtractorSettings, any_family: bool = False) -> str:
    """Return the digest that `fetch_network` will record for a model that is used in place.

    It refuses a wrong name or family, downloads no weights and imports no torch.
    """
    from vidgraph.weights import hub  # Planning has no huggingface_hub.

    model, pin = settings.model, _pin(stage, settings)
    local = hub.is_local(model)
    if pin.exists() and not local:  # Another program may have moved the hub's cache on.
        return pin.read_text()
    folder = hub.find_model(model)
    if not any_family:
        check_family = resolve_name(str(extractor_of(stage, settings).in_place))
        check_family(hub.read_config(folder), settings.model)
    return hub.content_digest(folder) if local else folder.name


def model_config(stage: str, settings: ExtractorSettings) -> dict[str, Any]:
    """Return the config.json of a model that is used in place, at the revision that is pinned."""
    from vidgraph.weights import hub

    model, pin = settings.model, _pin(stage, settings)
    if pin.exists() and not hub.is_local(model):
        model = f"{model.partition('@')[0]}@{pin.read_text()}"
    return hub.read_config(hub.find_model(model))


def pin_revision(stage: str, settings: ExtractorSettings, revision: str) -> None:
    """Have a name on the hub keep this revision from now on, unless it has one."""
    pin = _pin(stage, settings)
    if not (pin.exists() or Path(settings.model).expanduser().is_dir()):
        with suppress(OSError, VidgraphError):  # The cache may be read-only.
            write_text(pin, revision)


def is_cached(stage: str, settings: ExtractorSettings) -> bool:
    pin = _pin(stage, settings)
    return pin.exists() if extractor_of(stage, settings).in_place else bool(cache.pinned(pin))


def _pin(stage: str, settings: ExtractorSettings) -> Path:
    """Return the file that holds the digest that these settings first gave."""
    values = to_json(settings)
    source = {key: values.get(key) for key in ("extractor", "model", "weights", "class_names")}
    if (version := extractor_of(stage, settings).version) > 1:
        source["version"] = version
    return cache.networks_folder() / "sources" / digest(source)


def locate_network(record: NetworkRecord) -> Path:
    """Return the folder on this machine with exactly the recorded weights, fetched if need be."""
    if spec_of(record).in_place:
        return _locate_in_place(record)
    for folder in (record.folder, cache.networks_folder() / record.digest):
        if cache.holds(folder, record.digest):
            return folder
    if not record.refetchable:
        raise VidgraphError(
            f"The {record.stage} network {record.digest} is missing from {record.folder}, or has "
            f"changed. Restore that folder, or delete the run's weights/{record.stage}.json and "
            "run again."
        )
    fetched = fetch_network(record.stage, settings_of(record))
    if fetched.digest != record.digest:
        raise VidgraphError(
            f"{record.settings['model']} now has other weights ({fetched.digest}) than this work "
            f"was made with ({record.digest}). Copy {record.folder} from the machine that has it "
            f"into {fetched.folder.parent}, or extract and train again."
        )
    return fetched.folder


def _locate_in_place(record: NetworkRecord) -> Path:
    from vidgraph.weights import hub

    if not record.folder.is_absolute():
        return hub.fetch_model(f"{record.folder}@{record.digest}")[0]
    name = record.settings["model"]
    for folder in (record.folder, Path(name).expanduser().resolve()):
        if folder.is_dir() and hub.content_digest(folder) == record.digest:
            return hub.fetch_model(str(folder))[0]
    raise VidgraphError(
        f"The pretrained model {name} is missing from {record.folder}, or has changed. "
        "Restore that folder, or run the workflow again."
    )


def load_extractor(
    record: NetworkRecord, device: "torch.device", mixed_precision: bool = True
) -> "Extractor":
    kind = resolve_name(spec_of(record).extractor)
    extractor = kind(locate_network(record), settings_of(record), device)
    if mixed_precision:
        extractor.use_mixed_precision()
    return extractor
