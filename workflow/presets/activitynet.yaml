# HAST-Graph2Seq on ActivityNet-Entities, with the paper's settings. docs/how-to/reproducing.md says
# where to get the data.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: activitynet
datasets: [activitynet]
papers: [hast]
seeds: 3
shards: 128

data:
  kind: activitynet
  captions: data/activitynet/captions   # The JSON files of Captions and of Entities.
  videos: data/activitynet/videos
  # allow_subset: true   # Continue when some videos are missing.
# on_bad_video: skip     # Leave out missing and broken videos, instead of stopping.
# release: {kind: gvd, folder: data/activitynet/release}   # GVD's features; no video is needed.

sampling: {frames: 10, rows_per_second: 2, max_rows: 480}
regions: {extractor: detectron2, model: region-fpn-X-152, count: 100}
appearance: {extractor: timm, model: resnet200d.ra2_in1k}
motion: {extractor: pytorchvideo, model: i3d_r50}
relations:
  folder: data/visual-genome   # relationships.json and the images, for rg-hast.
# scores: {spice: fetch}       # The paper reports SPICE, which needs a download of 385 MB.

hast:
  model: {hidden_width: 1024, graph_width: 1024, word_width: 512}
  graph: {neighbours: 10, heads: 5, threshold: 0.4, initial_weight: 0.8, layers: 3}
  loss: {region_attention: 0.04, frame_attention: 0.08, classification: 0.5}
  train: {epochs: 40, batch_size: 240, accumulate: 8, learning_rate: 5.0e-4}
