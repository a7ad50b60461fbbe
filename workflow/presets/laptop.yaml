# Your own videos, sized for a CPU. The pretrained networks come from huggingface.co, once.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: laptop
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
shards: 2

sampling: {frames: 6, short_side: 320}
regions: {extractor: detr, model: facebook/detr-resnet-50, count: 16, short_side: 320}
appearance: {extractor: transformers, model: google/siglip-base-patch16-224}
motion: {extractor: inflated, model: resnet18.a1_in1k, frames: 4, size: 160}

dlsg:
  text: {max_words: 16}
  model: {word_width: 128, hidden_width: 128, graph_width: 128, attention_width: 64}
  critic: {width: 64}
  train:
    epochs: 10
    min_steps: 300   # Small data gets more epochs.
    batch_size: 64
    captions_per_clip: 4
    learning_rate: 7.0e-4
    validate_every: 2

hast:
  text: {max_words: 16, min_count: 2, word_prior: true}
  model:
    word_width: 128
    hidden_width: 128
    graph_width: 128
    attention_width: 64
    position_width: 32
    temporal_layers: 1
    dropout: 0.3
  train:
    epochs: 14
    min_steps: 300
    batch_size: 64
    captions_per_clip: 4
    learning_rate: 7.0e-4   # A higher one overfits small data.
    decay: 1
    clip_norm: 1
    validate_every: 2
