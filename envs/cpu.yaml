# The whole stack for a machine without a GPU. Keep it in step with cuda.yaml.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10.*=cpu*
  - torchvision
  - pytorchvideo
  - timm
  - h5py
  - pandas
  - av
  - ffmpeg
  - matplotlib-base
  - openjdk=11
  - setuptools<81
  - pip
