"""How training uses the hardware."""

from dataclasses import dataclass

from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class ComputeSettings:
    mixed_precision: bool = setting(
        True, "Train in bfloat16 on CUDA, or float16 on a GPU without it. A CPU keeps float32."
    )
    compile: bool = setting(
        False, "Pass the graph layers through torch.compile. Needs a C++ compiler."
    )
