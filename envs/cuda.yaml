# The whole stack for a machine with an NVIDIA GPU. Keep it in step with cpu.yaml.
# conda-forge's CUDA 12.9 build of detectron2 decides Python, CUDA, torch and torchvision.
# For conda itself to make it on a node without a GPU, set CONDA_OVERRIDE_CUDA=12.9.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - cuda-version=12.9
  - detectron2=0.6=cuda129*
  - pytorch=2.12.*=cuda*
  - torchvision=0.27.*=cuda129*
  - pytorchvideo=0.1.5
  - timm=1.0
  - h5py=3.16
  - pandas=3.0
  - av=17
  - ffmpeg
  - jinja2
  - matplotlib-base=3.11
  - openjdk=11  # SPICE needs a JavaScript engine that later releases lack.
  - pyarrow
  - scipy
  - setuptools<81  # detectron2's model zoo imports pkg_resources.
  - spacy=3.8
  - spacy-model-en_core_web_sm=3.8
  - tensorboard
  - pip
  - pip:
      - charset-normalizer==3.*
      - decord==0.6.0; platform_machine == "x86_64"  # Elsewhere PyAV reads every video.
      - filelock>=3.30
      - httpx2==2.*
      - huggingface_hub==2.*
      - ijson==3.*
      - jaxtyping==0.3.*
      - num2words==0.5.*  # SmolVLM2 spells out its number of frames.
      - openpyxl==3.1.*
      - peft==0.22.*
      - pillow-avif-plugin==1.*  # conda-forge builds Pillow without AVIF.
      - pillow-heif==1.8.*  # Later ones would have pip replace conda's Pillow 12.
      - psutil==7.*
      - pycocoevalcap==1.2
      - pydantic==2.*
      - scenedetect-headless==0.7.*
      - simplemma==2.0.*
      - tenacity==9.*
      - transformers==5.27.*
