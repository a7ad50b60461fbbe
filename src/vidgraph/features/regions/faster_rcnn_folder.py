"""Builds, saves and loads a detectron2 Faster R-CNN.

To train one: start from `new_config()`, call `build_detector`, feed it `detector_input`, and
finish with `save_detector`. `MODEL.BACKBONE.NAME = "SmallBackbone"` chooses the small backbone.
"""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import GeneralizedRCNN, build_model
from jaxtyping import UInt8
from torch import Tensor

from vidgraph.features.detector_classes import BACKGROUND, DetectorClasses
from vidgraph.features.network_folder import read_recipe, write_recipe
from vidgraph.features.regions.small_backbone import small_backbone_defaults
from vidgraph.features.weights.tensors import load_weights, save_weights

# detectron2 0.6 lays out its anchors with a call that torch has since deprecated.
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")


def new_config() -> CfgNode:
    config = get_cfg()
    config.MODEL.DEVICE = "cpu"
    config.MODEL.SMALL_BACKBONE = small_backbone_defaults()
    return config


def build_detector(config: CfgNode) -> GeneralizedRCNN:
    """With random weights, on the CPU."""
    config = config.clone()
    config.defrost()
    config.MODEL.DEVICE = "cpu"
    return build_model(config)


def detector_input(image: np.ndarray, config: CfgNode) -> UInt8[Tensor, "3 height width"]:
    """An RGB picture at the test size and in the colour order of `config`.

    The model subtracts its own mean. A MIN_SIZE_TEST of 0 keeps the picture's size.
    """
    resize = ResizeShortestEdge([config.INPUT.MIN_SIZE_TEST] * 2, config.INPUT.MAX_SIZE_TEST)
    image = resize.get_transform(image).apply_image(image)
    if config.INPUT.FORMAT == "BGR":
        image = image[:, :, ::-1]
    return torch.from_numpy(image.transpose(2, 0, 1).copy())


def save_detector(
    config: CfgNode, model: GeneralizedRCNN, class_names: Sequence[str], folder: Path
) -> None:
    """`class_names` leaves out the background, which detectron2 scores last."""
    save_weights(model.state_dict(), folder)
    kept = json.loads(json.dumps({"MODEL": config.MODEL, "INPUT": config.INPUT}))
    del kept["MODEL"]["DEVICE"], kept["MODEL"]["WEIGHTS"]  # These differ between machines.
    write_recipe(folder, "faster-rcnn", config=kept)
    layer = model.roi_heads.box_predictor.cls_score
    weight, bias = (tensor.detach().cpu().numpy() for tensor in (layer.weight, layer.bias))
    DetectorClasses([*class_names, BACKGROUND], weight, bias).save(folder)


def load_detector(folder: Path) -> tuple[CfgNode, GeneralizedRCNN]:
    config = new_config()
    config.merge_from_other_cfg(CfgNode(read_recipe(folder)["config"]))
    model = build_detector(config)
    load_weights(model, folder)
    return config, model.eval()
