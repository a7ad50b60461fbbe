"""The whole config: what a data set's run needs, and how this machine carries it out."""

from dataclasses import dataclass
from typing import Any, Literal

from vidgraph.settings.caption import CaptionSettings
from vidgraph.settings.data import DataSettings, ReleaseSettings, SamplingSettings, ShapesSettings
from vidgraph.settings.extractors import (
    AppearanceSettings,
    BoxSettings,
    MotionSettings,
    NetworkTrainingSettings,
    RegionSettings,
    RelationSettings,
    TokenSettings,
)
from vidgraph.settings.fields import setting

CAPTIONS_FOLDER = "captions"  # In results/.


@dataclass(frozen=True)
class ComputeSettings:
    mixed_precision: bool = setting(
        True,
        "On CUDA, extract in float16, and train in bfloat16, or float16 on a GPU without it. "
        "A CPU keeps float32, except for `vlm` on one that has bfloat16 instructions, "
        "and for the target `captions`, where SmolVLM2 runs in int8.",
    )
    compile: bool = setting(
        False, "Pass the graph layers through torch.compile. Needs a C++ compiler."
    )


@dataclass(frozen=True)
class ClusterSettings:
    gpu_partition: str | None = setting(None, "SLURM's partition for every job that needs a GPU.")
    max_minutes: int | None = setting(None, "No job asks for more time than this.", 1)
    node_disk: str | None = setting(
        None, "A training first copies its features here, as in `$TMPDIR`, and reads the copies."
    )


@dataclass(frozen=True)
class ScoreSettings:
    spice: str | None = setting(
        None, "`fetch` downloads SPICE's CoreNLP jars; a folder supplies them. Empty: no SPICE."
    )
    match: bool = setting(
        False, "Add `match`: each caption's cosine with its frames, by SigLIP 2. It needs videos."
    )
    resamples: int = setting(1000, "Resamples of the paired bootstrap.", 10)


@dataclass(frozen=True)
class Machine:
    """How jobs are carried out. A change here reruns nothing."""

    device: Literal["auto", "cpu", "cuda"] = setting("auto", "`auto` is CUDA where there is a GPU.")
    environment: str | None = setting(None, "An environment of your own: a folder or conda name.")
    compute: ComputeSettings = setting(ComputeSettings, "Precision and compiling.")
    cluster: ClusterSettings = setting(ClusterSettings, "Jobs on a cluster.")
    training_processes: int = setting(1, "GPUs, or CPU processes, that one training spans.", 1)
    checkpoint_seconds: float = setting(300.0, "Time between checkpoints within an epoch.", 0)
    decode_timeout: float = setting(60.0, "Seconds without progress that make a video bad.", 1)
    keep_frames: bool = setting(True, "Keep the sampled frames once their features exist.")


@dataclass(frozen=True)
class DatasetConfig:
    """Each of these can differ between data sets, under `per_dataset`."""

    preset: str | None = setting(None, "Start from this preset's settings.")
    papers: tuple[str, ...] = setting((), "Whose variants to train.")
    run: tuple[str, ...] | None = setting(
        None, "Train these variants instead. Those that you declare yourself always train."
    )
    also_run: tuple[str, ...] = setting((), "Train these variants as well.")
    ground: tuple[str, ...] = setting(
        (), "Give these variants' captions boxes, and so grounding scores, with `boxes.model`."
    )
    seeds: int = setting(3, "Trainings of each variant.", 1, 100)
    shards: int = setting(16, "Jobs that each per-video stage is split into.", 1, 1000)
    on_bad_video: Literal["stop", "skip"] = setting(
        "stop", "`skip` leaves out missing and broken videos; each table counts them."
    )
    min_region_score: float = setting(0.2, "Graphs ignore regions that score up to this.", 0, 1)
    min_box_score: float | None = setting(
        None, "For `ground`: a phrase needs a box with this score. Empty: the detector's own.", 0, 1
    )
    kept_neighbours: int = setting(40, "Neighbours in a graph file: the largest p it serves.", 1)
    data: DataSettings = setting(DataSettings, "The videos and their captions.")
    shapes: ShapesSettings = setting(ShapesSettings, "The generated data set.")
    release: ReleaseSettings = setting(ReleaseSettings, "Features that others extracted.")
    sampling: SamplingSettings = setting(SamplingSettings, "Which frames are taken.")
    regions: RegionSettings = setting(RegionSettings, "The detector.")
    appearance: AppearanceSettings = setting(AppearanceSettings, "The 2D network.")
    motion: MotionSettings = setting(MotionSettings, "The 3D network.")
    tokens: TokenSettings = setting(TokenSettings, "The pretrained model behind `vlm`.")
    boxes: BoxSettings = setting(BoxSettings, "The detector behind `ground`.")
    detector_training: NetworkTrainingSettings = setting(
        NetworkTrainingSettings, "For `regions.extractor: trained`."
    )
    motion_training: NetworkTrainingSettings = setting(
        NetworkTrainingSettings, "For `motion.extractor: trained`."
    )
    relations: RelationSettings = setting(RelationSettings, "The classifier behind `rg-hast`.")
    scores: ScoreSettings = setting(ScoreSettings, "Scoring.")
    variants: dict[str, Any] = setting(
        dict,
        "Name -> `extends` (a variant or a paper) and the recipe's settings that differ; "
        "or `predictions`, a file of another system's captions.",
    )
    sweep: dict[str, Any] = setting(
        dict, "Variant -> setting -> values. Each combination is compared, on validation only."
    )


@dataclass(frozen=True)
class Config(Machine, DatasetConfig):
    """A config also has a key for each paper, which holds a recipe."""

    datasets: tuple[str, ...] = setting(("own-videos",), "The data sets, as named in results/.")
    per_dataset: dict[str, Any] = setting(dict, "Name -> the settings that differ for it.")
    caption: CaptionSettings = setting(CaptionSettings, "What `vidgraph run captions` does.")
