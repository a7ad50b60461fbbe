# D-LSG on MSR-VTT, with the paper's settings.
# docs/how-to/reproducing.md says where to get the data.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: msrvtt
datasets: [msrvtt]
papers: [dlsg]
# also_run: [vlm-zero-shot, vlm]   # Adds a pretrained model. Also: d-lsg-scst, vlm-scst.
seeds: 3
shards: 64

data:
  kind: msrvtt
  captions: data/msrvtt/captions   # Both *_videodatainfo.json files.
  videos: data/msrvtt/videos
  # allow_subset: true   # Continue when some videos are missing.
# on_bad_video: skip     # Leave out missing and broken videos, instead of stopping.
# release: {kind: rmn, folder: data/msrvtt/release}   # The authors' features; no video is needed.

sampling:
  frames: 26
regions: {extractor: detectron2, model: COCO-Detection/faster_rcnn_R_101_C4_3x.yaml, count: 36}
appearance: {extractor: timm, model: inception_resnet_v2.tf_in1k}
motion: {extractor: pytorchvideo, model: i3d_r50}

dlsg:
  text: {max_words: 26, min_count: 5}
  model: {hidden_width: 1536, graph_width: 1024, word_width: 300, visual_words: 5}
  critic: {selected_words: 5}
  train:
    batch_size: 128
    learning_rate: 8.0e-4
    # The paper is silent on these, so they follow the authors' code.
    epochs: 60
    beta1: 0.5
    beta2: 0.9
    halve_after: [4, 7]
  decode: {beam_size: 5}
