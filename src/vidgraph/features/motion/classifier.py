"""Makes a pytorchvideo classifier return what its last layer reads."""

from pytorchvideo.models.net import Net
from torch import nn


def remove_classifier(network: Net) -> Net:
    head = network.blocks[-1]
    head.proj = head.activation = None
    # The heads' pools cover exactly the trained input. These are the same there, and fit any other.
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.AvgPool3d):
                setattr(parent, name, nn.AdaptiveAvgPool3d(1))
    return network.eval()
