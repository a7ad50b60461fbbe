"""A pytorchvideo network that is small enough to train from nothing on a CPU.

To train one: call `build_small_network`, feed it `small_network_input`, and finish with
`save_small_network`. Its features are what the last, linear layer reads.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image
from pytorchvideo.models.head import ResNetBasicHead
from pytorchvideo.models.net import Net
from pytorchvideo.models.stem import create_res_basic_stem
from torch import Tensor, nn

from vidgraph.features.network_folder import read_recipe, write_recipe
from vidgraph.features.weights.tensors import load_weights, save_weights


def build_small_network(classes: int, widths: Sequence[int] = (16, 32, 64, 64)) -> Net:
    """[run, 3, time, side, side] -> [run, classes]. Each layer halves the height and width."""
    layers = [
        create_res_basic_stem(
            in_channels=channels,
            out_channels=width,
            conv_kernel_size=(3, 3, 3),
            conv_stride=(1, 2, 2),
            conv_padding=(1, 1, 1),
            pool=None,
        )
        for channels, width in zip((3, *widths), widths, strict=False)
    ]
    # An average would drown a small moving thing in its background.
    head = ResNetBasicHead(
        pool=nn.AdaptiveMaxPool3d(1), proj=nn.Linear(widths[-1], classes), output_pool=nn.Flatten()
    )
    return Net(blocks=nn.ModuleList([*layers, head]))


def small_network_input(run: np.ndarray, side: int) -> Float[Tensor, "3 time side side"]:
    """Whole RGB frames, squeezed to a square so that nothing at an edge is lost; -1 to 1."""
    frames = [Image.fromarray(f).resize((side, side), Image.Resampling.BILINEAR) for f in run]
    return torch.from_numpy(np.array(frames)).permute(3, 0, 1, 2) / 127.5 - 1


def save_small_network(network: Net, folder: Path) -> None:
    *layers, head = network.blocks
    save_weights(network.state_dict(), folder)
    widths = [layer.conv.out_channels for layer in layers]
    write_recipe(folder, "small-motion", classes=head.proj.out_features, widths=widths)


def load_small_network(folder: Path) -> Net:
    recipe = read_recipe(folder)
    network = build_small_network(recipe["classes"], recipe["widths"])
    load_weights(network, folder)
    return network.eval()
