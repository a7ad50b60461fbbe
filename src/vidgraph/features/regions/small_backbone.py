"""A plain convolutional backbone, small enough to train from nothing on a CPU."""

from detectron2.config import CfgNode
from detectron2.layers import Conv2d, ShapeSpec, get_norm
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from jaxtyping import Float
from torch import Tensor, nn

SMALL_FEATURES = "small"  # Its one output: the name for the RPN's and the heads' IN_FEATURES.


def small_backbone_defaults() -> CfgNode:
    """`MODEL.SMALL_BACKBONE`: a 3x3 convolution for each width and stride."""
    return CfgNode({"WIDTHS": [16, 32, 32, 64, 64], "STRIDES": [2, 2, 1, 2, 1], "NORM": "BN"})


@BACKBONE_REGISTRY.register()
class SmallBackbone(Backbone):
    def __init__(self, config: CfgNode, input_shape: ShapeSpec) -> None:
        super().__init__()
        settings = config.MODEL.SMALL_BACKBONE
        self.layers = nn.Sequential()
        channels, total_stride = input_shape.channels, 1
        for width, stride in zip(settings.WIDTHS, settings.STRIDES, strict=True):
            norm = get_norm(settings.NORM, width)
            layer = Conv2d(
                channels, width, 3, stride, 1, bias=norm is None, norm=norm, activation=nn.ReLU()
            )
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            self.layers.append(layer)
            channels, total_stride = width, total_stride * stride
        self._output = ShapeSpec(channels=channels, stride=total_stride)

    def forward(self, images: Float[Tensor, "image 3 height width"]) -> dict[str, Tensor]:
        return {SMALL_FEATURES: self.layers(images)}

    def output_shape(self) -> dict[str, ShapeSpec]:
        return {SMALL_FEATURES: self._output}
