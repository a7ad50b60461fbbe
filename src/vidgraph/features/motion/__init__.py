"""Motion extractors, and the frame windows that they read.

The workflow asks for a window before any network is fetched, so this imports no torch.
"""

from dataclasses import dataclass

from vidgraph.errors import closest
from vidgraph.settings.extractors import MotionSettings
from vidgraph.settings.fields import SettingError

KINETICS = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/"
SLOWFAST_RATIO = 4  # Frames of the fast pathway for each frame of the slow one.
# Name -> its checkpoint under KINETICS, and the frames, stride and side that it was trained on.
HUB_MODELS = {
    "c2d_r50": ("C2D_8x8_R50.pyth", 8, 8, 224),
    "i3d_r50": ("I3D_8x8_R50.pyth", 8, 8, 224),
    "slow_r50": ("SLOW_8x8_R50.pyth", 8, 8, 224),
    "slowfast_r50": ("SLOWFAST_8x8_R50.pyth", 32, 2, 224),
    "slowfast_r101": ("SLOWFAST_8x8_R101.pyth", 32, 2, 224),
    "slowfast_16x8_r101_50_50": ("SLOWFAST_16x8_R101_50_50.pyth", 64, 2, 224),
    "csn_r101": ("CSN_32x2_R101.pyth", 32, 2, 224),
    "r2plus1d_r50": ("R2PLUS1D_16x4_R50.pyth", 16, 4, 224),
    "x3d_xs": ("X3D_XS.pyth", 4, 12, 160),
    "x3d_s": ("X3D_S.pyth", 13, 6, 160),
    "x3d_m": ("X3D_M.pyth", 16, 5, 224),
    "x3d_l": ("X3D_L.pyth", 16, 5, 312),
}


@dataclass(frozen=True)
class Window:
    """What a network reads at each time step: `frames` squares of `side` pixels."""

    frames: int
    stride: int
    side: int
    cropped: bool = False  # Trained on crops: 224 from a short side of 256, 160 from 182.

    @property
    def short_side(self) -> int:
        return self.side * 8 // 7 if self.cropped else self.side


def kinetics_window(settings: MotionSettings) -> Window:
    if settings.model not in HUB_MODELS:
        raise SettingError(
            "motion.model",
            f"pytorchvideo has no model {settings.model!r}{closest(settings.model, HUB_MODELS)}. "
            f"Choose from: {', '.join(HUB_MODELS)}.",
        )
    if settings.model.startswith("slowfast") and (settings.frames or 0) % SLOWFAST_RATIO:
        raise SettingError("motion.frames", f"SlowFast needs a multiple of {SLOWFAST_RATIO}.")
    return Window(*HUB_MODELS[settings.model][1:], cropped=True)
