"""Which frames each motion network reads. The workflow asks before any network is fetched."""

from dataclasses import dataclass

from vidgraph.errors import closest
from vidgraph.settings.data import MotionRun
from vidgraph.settings.extractors import MotionSettings
from vidgraph.settings.fields import SettingError

KINETICS = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/"
SLOWFAST_RATIO = 4  # Frames of the fast pathway for each frame of the slow one.


@dataclass(frozen=True)
class MotionInput:
    frames: int
    stride: int
    side: int


# Name -> its checkpoint under KINETICS, and the input that it was trained on.
HUB_MODELS = {
    "c2d_r50": ("C2D_8x8_R50.pyth", MotionInput(8, 8, 224)),
    "i3d_r50": ("I3D_8x8_R50.pyth", MotionInput(8, 8, 224)),
    "slow_r50": ("SLOW_8x8_R50.pyth", MotionInput(8, 8, 224)),
    "slowfast_r50": ("SLOWFAST_8x8_R50.pyth", MotionInput(32, 2, 224)),
    "slowfast_r101": ("SLOWFAST_8x8_R101.pyth", MotionInput(32, 2, 224)),
    "slowfast_16x8_r101_50_50": ("SLOWFAST_16x8_R101_50_50.pyth", MotionInput(64, 2, 224)),
    "csn_r101": ("CSN_32x2_R101.pyth", MotionInput(32, 2, 224)),
    "r2plus1d_r50": ("R2PLUS1D_16x4_R50.pyth", MotionInput(16, 4, 224)),
    "x3d_xs": ("X3D_XS.pyth", MotionInput(4, 12, 160)),
    "x3d_s": ("X3D_S.pyth", MotionInput(13, 6, 160)),
    "x3d_m": ("X3D_M.pyth", MotionInput(16, 5, 224)),
    "x3d_l": ("X3D_L.pyth", MotionInput(16, 5, 312)),
}
_OWN_MODELS = {"inflated": MotionInput(8, 8, 224), "trained": MotionInput(4, 3, 64)}


def input_of(settings: MotionSettings) -> MotionInput:
    """What the network itself reads: `frames` squares of `side` pixels."""
    if settings.extractor != "pytorchvideo":
        usual = _OWN_MODELS[settings.extractor]
    elif settings.model in HUB_MODELS:
        usual = HUB_MODELS[settings.model][1]
    else:
        raise SettingError(
            "motion.model",
            f"pytorchvideo has no model {settings.model!r}{closest(settings.model, HUB_MODELS)}. "
            f"Choose from: {', '.join(HUB_MODELS)}.",
        )
    frames = settings.frames or usual.frames
    if settings.extractor == "pytorchvideo" and settings.model.startswith("slowfast"):
        if frames % SLOWFAST_RATIO:
            raise SettingError("motion.frames", f"SlowFast needs a multiple of {SLOWFAST_RATIO}.")
    elif frames < 2:
        raise SettingError("motion.frames", "one frame shows no motion. Use 2 or more.")
    return MotionInput(frames, settings.stride or usual.stride, settings.size or usual.side)


def run_of(settings: MotionSettings) -> MotionRun:
    """What the sampler stores around each row."""
    wanted = input_of(settings)
    # Kinetics models were trained on crops: 224 from a short side of 256, 160 from 182.
    short_side = wanted.side * 8 // 7 if settings.extractor == "pytorchvideo" else wanted.side
    return MotionRun(wanted.frames, wanted.stride, short_side)
