from pathlib import Path

import yaml

ENVS = Path(__file__).parents[3] / "envs"
SET_BY_DETECTRON2 = ("python=", "cuda-version=", "detectron2=", "pytorch=", "torchvision=")


def test_the_cuda_environment_differs_only_where_detectron2s_build_decides():
    def free_choices(name):
        needs = yaml.safe_load((ENVS / name).read_text())["dependencies"]
        return [need for need in needs if not str(need).startswith(SET_BY_DETECTRON2)]

    assert free_choices("cuda.yaml") == free_choices("cpu.yaml")
