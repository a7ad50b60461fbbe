# Your own videos, with models of the papers' size. It needs a GPU; `laptop` suits a CPU.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: own-videos
datasets: [own-videos]

data:
  # A row for each caption, with the columns video and caption, and optionally start, end, split.
  captions: captions.csv
  videos: videos
  # allow_subset: true   # Continue when some videos are missing.
# on_bad_video: skip     # Leave out missing and broken videos, instead of stopping.

# D-LSG and its ablations. Add knn-hast for a model that also gives boxes.
run: [baseline, cgo-only, lpa-only, lsg, d-lsg]
seeds: 3
shards: 16

sampling:
  frames: 26
regions: {extractor: detectron2, model: COCO-Detection/faster_rcnn_R_101_C4_3x.yaml, count: 36}
appearance: {extractor: transformers, model: google/siglip-base-patch16-224}
motion: {extractor: pytorchvideo, model: i3d_r50}

dlsg:
  train: {epochs: 30, min_steps: 300, batch_size: 64}
hast:
  text: {min_count: 2}
  train: {min_steps: 300, batch_size: 64}
