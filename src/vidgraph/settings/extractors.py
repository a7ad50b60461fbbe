"""Settings of the networks that make features and initial graphs."""

from dataclasses import dataclass

from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class RegionSettings:
    extractor: str = setting(
        "detectron2",
        "`detectron2`, `detr`, `owl` (open vocabulary), or `trained`: a small Faster R-CNN, "
        "trained on the data's boxes.",
    )
    model: str = setting(
        "COCO-Detection/faster_rcnn_R_101_C4_3x.yaml",
        "detectron2: a model zoo name, `region-fpn-X-152` or a config file. "
        "The others: a name on huggingface.co, or a folder.",
    )
    weights: str | None = setting(None, "A checkpoint file or URL to use instead.")
    class_names: str | None = setting(None, "A file with the detector's classes, one per line.")
    count: int = setting(36, "Regions per frame.", 1, 1000)
    short_side: int | None = setting(None, "The detector's input size. Empty: as trained.", 16)


@dataclass(frozen=True)
class AppearanceSettings:
    extractor: str = setting(
        "timm", "`timm`, `transformers`, or `trained`: the trained detector's backbone."
    )
    model: str = setting("inception_resnet_v2.tf_in1k", "The model's name, or a folder.")
    weights: str | None = setting(None, "A checkpoint file or URL to use instead.")


@dataclass(frozen=True)
class MotionSettings:
    extractor: str = setting(
        "pytorchvideo",
        "`pytorchvideo`; `inflated`, an I3D made from a timm ResNet; or `trained`, a small "
        "network trained on the data set's actions.",
    )
    model: str = setting("i3d_r50", "A pytorchvideo hub name, or for `inflated` a timm ResNet.")
    weights: str | None = setting(None, "A checkpoint file or URL to use instead.")
    frames: int | None = setting(None, "Frames around each time step. Empty: as trained.", 1)
    stride: int | None = setting(None, "Stride between those frames. Empty: as trained.", 1)
    size: int | None = setting(None, "Side of the network's input. Empty: as trained.", 16)


@dataclass(frozen=True)
class TokenSettings:
    extractor: str = setting("vlm", "`vlm`: the vision tower of a video-language model.")
    model: str = setting(
        "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
        "SmolVLM2, Qwen2.5-VL or Qwen3-VL: `name[@revision]` on huggingface.co, or a folder.",
    )
    frames: int = setting(4, "The model sees up to this many of the sampled frames.", 1)


@dataclass(frozen=True)
class BoxSettings:
    extractor: str = setting("open-vocabulary", "`open-vocabulary`: a detector that takes phrases.")
    model: str = setting(
        "google/owlvit-base-patch32",
        "OWL-ViT, OWLv2 or Grounding DINO: `name[@revision]` on huggingface.co, or a folder.",
    )


CopiedSettings = RegionSettings | AppearanceSettings | MotionSettings  # Those that take `weights`.
ExtractorSettings = CopiedSettings | TokenSettings | BoxSettings


@dataclass(frozen=True)
class NetworkTrainingSettings:
    steps: int = setting(600, "Training steps.", 1)
    batch_size: int = setting(8, "Examples per step.", 1)
    seed: int = setting(0, "Seed of the weights and the batches.", 0)


@dataclass(frozen=True)
class RelationSettings:
    folder: str = setting(
        "data/visual-genome", "Visual Genome's `relationships.json` and its images."
    )
    max_images: int | None = setting(None, "Train on at most this many images. Empty: all.", 2)
    predicates: int = setting(50, "How many of the commonest predicates to learn.", 1)
    width: int = setting(256, "Width of the classifier.", 1)
    epochs: int = setting(5, "Passes over the images.", 1)
    seed: int = setting(0, "Seed of the weights and the batches.", 0)
