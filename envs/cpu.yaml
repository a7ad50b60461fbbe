# The whole stack for a machine without a GPU. Keep it in step with cuda.yaml.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10.*=cpu*
  - torchvision=0.25
  - pytorchvideo=0.1.5
  - timm=1.0
  - h5py=3.16
  - pandas=3.0
  - av=17
  - ffmpeg
  - jinja2
  - matplotlib-base=3.11
  - openjdk=11  # SPICE needs a JavaScript engine that later releases lack.
  - setuptools<81  # detectron2's model zoo imports pkg_resources.
  - pip
  - pip:
      - charset-normalizer==3.*
      - decord==0.6.0
      - ijson==3.*
      - jaxtyping==0.3.*
      - openpyxl==3.1.*
      - psutil==7.*
      - pycocoevalcap==1.2
      - pydantic==2.*
      - simplemma==2.0.*
      - transformers==5.27.*
