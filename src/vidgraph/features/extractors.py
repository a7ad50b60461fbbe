"""The table of extractors, and what the workflow asks of one. Imports no torch or numpy."""

import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from vidgraph.errors import closest
from vidgraph.features.motion import Window, kinetics_window
from vidgraph.features.vlm.sizes import DEFAULT_SIZE, size_of
from vidgraph.io.text import read_text
from vidgraph.settings.data import MotionRun
from vidgraph.settings.extractors import (
    AppearanceSettings,
    CopiedSettings,
    ExtractorSettings,
    MotionSettings,
    RegionSettings,
    TokenSettings,
)
from vidgraph.settings.fields import SettingError
from vidgraph.weights.network_folder import NetworkRecord, settings_of

FEATURE_WIDTH = 2048  # Of the widest usual networks. The real widths come with the weights.
_NAMED_FILE = re.compile(r"""\b(_BASE_|WEIGHTS): *["']?([^"'#,}\n]*[^"'#,}\s])""")


class Cost(NamedTuple):
    """What one frame or time step costs in an extractor's usual model, for `vidgraph run -n`."""

    gflop: float = 0.5
    stored_bytes: float = 2 * FEATURE_WIDTH
    max_frames: float = math.inf  # Of a clip's sampled frames, it reads no more than these.
    training_clips: bool = True  # Whether it runs on the training split too.
    by_pixel: bool = False  # The first two are for each pixel of a frame.


@dataclass(frozen=True)
class ExtractorSpec:
    """Code is named as "module:name", since each library takes seconds to import."""

    extractor: str  # An `Extractor`, built from (folder, settings, device).
    prepare: str | None = None  # Fills a folder, from (settings, folder). None if the run trains.
    version: int = 1  # Bump it when the features change, or the training, or a default.
    trained_as: str | None = None  # The stage whose trained network it reads.
    train: str | None = None  # Trains that network, in the spec of that stage.
    window: Window | Callable[[MotionSettings], Window] | None = None  # For motion, as trained.
    libraries: tuple[str, ...] = ()  # What it imports beside torch.
    # In place of `prepare`, for a model too large to copy: what refuses another family than the
    # extractor's, from (the content of config.json, the model's name).
    in_place: str | None = None
    # For a detector that can score any class: its `DetectorClasses`, from (folder, settings, the
    # data's classes).
    classes_for: str | None = None
    refuses: tuple[str, ...] = ()  # Settings of its stage that it could not honour.
    cost: Callable[[Any], Cost] = lambda settings: Cost()


def _regions(settings: RegionSettings, gflop: float) -> Cost:
    return Cost(gflop, settings.count * (2 * FEATURE_WIDTH + 22))  # With a box, class and score.


def _tokens(settings: TokenSettings) -> Cost:
    size = size_of(settings.model) or DEFAULT_SIZE
    tokens = size.tokens(pixels=1)
    gflop = 2.5 * size.vision * size.patches * tokens / 1e9  # A fifth of it is attention.
    return Cost(gflop, 2 * size.width * tokens, settings.frames, by_pixel=not size.frame_tokens)


def _area(settings: RegionSettings) -> float:
    """Return the input's pixels, relative to those at a short side of 800."""
    return ((settings.short_side or 800) / 800) ** 2


def _volume(settings: MotionSettings) -> float:
    """Return the window's pixels, relative to 8 frames of 224 by 224."""
    return window_of(settings).frames / 8 * (window_of(settings).side / 224) ** 2


# Stage -> name -> spec. The cache knows a fetched network by that name: use it in one stage only.
EXTRACTORS: dict[str, dict[str, ExtractorSpec]] = {
    "regions": {
        "detectron2": ExtractorSpec(
            "vidgraph.features.regions.faster_rcnn:FasterRCNN",
            "vidgraph.features.regions.faster_rcnn_source:make_folder",
            cost=lambda own: _regions(own, 1200 * _area(own)),
            libraries=("detectron2",),
        ),
        "detr": ExtractorSpec(
            "vidgraph.features.regions.detr:Detr",
            "vidgraph.features.regions.detr:make_folder",
            cost=lambda own: _regions(own, 170 * _area(own)),
            libraries=("transformers", "timm"),
        ),
        "owl": ExtractorSpec(
            "vidgraph.features.regions.owl:OwlRegions",
            "vidgraph.features.regions.owl:make_folder",
            libraries=("transformers", "torchvision"),
            classes_for="vidgraph.features.regions.owl:classes_for",
            cost=lambda own: _regions(own, 120),
            refuses=("weights", "short_side"),
        ),
        "trained": ExtractorSpec(
            "vidgraph.features.regions.faster_rcnn:FasterRCNN",
            trained_as="regions",
            train="vidgraph.features.regions.training:train_detector",
            cost=lambda own: _regions(own, Cost().gflop),
            libraries=("detectron2",),
        ),
    },
    "appearance": {
        "timm": ExtractorSpec(
            "vidgraph.features.timm_encoder:TimmEncoder",
            "vidgraph.features.timm_encoder:make_folder",
            cost=lambda _: Cost(15),
            libraries=("timm",),
        ),
        "transformers": ExtractorSpec(
            "vidgraph.features.transformers_encoder:TransformersEncoder",
            "vidgraph.features.transformers_encoder:make_folder",
            cost=lambda _: Cost(35),
            libraries=("transformers",),
        ),
        "trained": ExtractorSpec(
            "vidgraph.features.regions.faster_rcnn:DetectorAppearance",
            trained_as="regions",
            libraries=("detectron2",),
        ),
    },
    "motion": {
        "pytorchvideo": ExtractorSpec(
            "vidgraph.features.motion.kinetics:KineticsMotion",
            "vidgraph.features.motion.kinetics:make_folder",
            cost=lambda own: Cost(57 * _volume(own)),
            window=kinetics_window,
            libraries=("pytorchvideo",),
        ),
        "inflated": ExtractorSpec(
            "vidgraph.features.motion.inflated:InflatedMotion",
            "vidgraph.features.motion.inflated:make_folder",
            cost=lambda own: Cost(45 * _volume(own)),
            window=Window(8, 8, 224),
            libraries=("pytorchvideo", "timm"),
        ),
        "trained": ExtractorSpec(
            "vidgraph.features.motion.small:SmallMotion",
            trained_as="motion",
            train="vidgraph.features.motion.training:train_motion",
            window=Window(4, 3, 64),
            libraries=("pytorchvideo",),
        ),
    },
    "tokens": {
        "vlm": ExtractorSpec(
            "vidgraph.features.vlm.tokens:VisualTokens",
            in_place="vidgraph.features.vlm:architecture_of",
            cost=_tokens,
            libraries=("transformers", "torchvision", "peft", "num2words"),
        ),
    },
    "boxes": {
        "open-vocabulary": ExtractorSpec(
            "vidgraph.features.open_vocabulary.detector:PicturePass",
            in_place="vidgraph.features.open_vocabulary:detector_of",
            # OWL-ViT B/32's. OWLv2 stores six times as much.
            cost=lambda _: Cost(120, 576 * (512 * 2 + 24), training_clips=False),
            libraries=("transformers", "torchvision", "spacy", "en_core_web_sm"),
        ),
    },
}


def extractor_of(stage: str, settings: ExtractorSettings) -> ExtractorSpec:
    """Return the spec of the extractor that a stage's settings name."""
    known, name = EXTRACTORS[stage], settings.extractor
    if name not in known:
        raise SettingError(
            f"{stage}.extractor",
            f"{name!r} is not one of {', '.join(known)}{closest(name, known)}.",
        )
    return known[name]


def check_extractors(
    regions: RegionSettings, appearance: AppearanceSettings, motion: MotionSettings
) -> None:
    """Refuses an unknown name, a window that can't be read, and a network that nothing trains."""
    sections: dict[str, CopiedSettings]
    sections = {"regions": regions, "appearance": appearance, "motion": motion}
    specs = {stage: extractor_of(stage, section) for stage, section in sections.items()}
    for stage, spec in specs.items():
        if given := [key for key in spec.refuses if vars(sections[stage])[key]]:
            raise SettingError(f"{stage}.{given[0]}", "this extractor takes none. Set it to null.")
        if (source := spec.trained_as) and specs[source].trained_as != source:
            fetched = (f"`{name}`" for name, other in EXTRACTORS[stage].items() if other.prepare)
            raise SettingError(
                f"{stage}.extractor",
                f"this one reads the network trained for `{source}`, but `{source}.extractor` "
                f"trains none. Choose {' or '.join(fetched)}.",
            )
    window_of(motion)


def window_of(settings: MotionSettings) -> Window:
    """Return the window that the network was trained on, with the settings' overrides."""
    declared = extractor_of("motion", settings).window
    assert declared is not None, "a motion extractor's spec needs a `window`"
    usual = declared if isinstance(declared, Window) else declared(settings)
    if settings.frames == 1:
        raise SettingError("motion.frames", "one frame shows no motion. Use 2 or more.")
    return replace(
        usual,
        frames=settings.frames or usual.frames,
        stride=settings.stride or usual.stride,
        side=settings.size or usual.side,
    )


def run_of(settings: MotionSettings) -> MotionRun:
    """Return the frame window that the sampler stores around each time step."""
    window = window_of(settings)
    return MotionRun(window.frames, window.stride, window.short_side)


def local_names(settings: ExtractorSettings) -> Iterator[str]:
    """Yield the names of what a network is made from, any of which may be a local path."""
    if isinstance(settings, CopiedSettings) and settings.weights:
        yield settings.weights
    if isinstance(settings, RegionSettings) and settings.class_names:
        yield settings.class_names
    names = [settings.model.removeprefix("hf-hub:")]
    for name in names:  # A detectron2 config names its base, and may name its weights.
        yield name
        if (path := Path(name).expanduser()).suffix in (".yaml", ".yml") and path.is_file():
            for key, value in _NAMED_FILE.findall(read_text(path)):
                base = os.path.normpath(path.parent / Path(value).expanduser())
                names += {base if key == "_BASE_" else value} - {*names}


def spec_of(record: NetworkRecord) -> ExtractorSpec:
    return extractor_of(record.stage, settings_of(record))
