"""Folds batch normalisation into the convolution before it: the same output in less time."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

_FROZEN_EPSILON = 1e-5  # DETR's frozen layer has it as a constant.


def fold(convolution: nn.Module, norm: nn.Module | None) -> bool:
    """Whether `convolution` now does the work of both. Other kinds of layer are left alone."""
    foldable = ("BatchNorm2d", "FrozenBatchNorm2d", "DetrFrozenBatchNorm2d")
    if not isinstance(convolution, nn.Conv2d) or type(norm).__name__ not in foldable:
        return False
    assert norm is not None
    mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
    scale, shift = (norm.state_dict()[name] for name in ("weight", "bias"))
    epsilon = getattr(norm, "eps", _FROZEN_EPSILON)
    with torch.no_grad():
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            convolution.weight, convolution.bias, mean, variance, epsilon, scale, shift
        )
    return True


def fold_resnet(resnet: nn.Module) -> None:
    """For timm's ResNets, in which `bn2` follows `conv2`, and a shortcut is a Sequential."""
    for parent in list(resnet.modules()):
        layers = dict(parent.named_children())
        pairs = [(f"conv{number}", f"bn{number}") for number in (1, 2, 3)]
        if isinstance(parent, nn.Sequential):
            pairs = list(pairwise(layers))
        for convolution, norm in pairs:
            if convolution in layers and fold(layers[convolution], layers.get(norm)):
                setattr(parent, norm, nn.Identity())
