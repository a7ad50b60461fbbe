preset: laptop
datasets: [own-videos]
data:
  captions: captions.csv
  videos: videos
run: [baseline, cgo-only, lpa-only, lsg, d-lsg]
seeds: 3
shards: 2
sampling: {frames: 6, short_side: 320}
regions: {extractor: detr, model: facebook/detr-resnet-50, count: 16, short_side: 320}
appearance: {extractor: transformers, model: google/siglip-base-patch16-224}
motion: {extractor: inflated, model: resnet18.a1_in1k, frames: 4, size: 160}
dlsg:
  text: {max_words: 16}
  model: {word_width: 128, hidden_width: 192, graph_width: 192, attention_width: 96}
  critic: {width: 64}
  train: {epochs: 12, batch_size: 64, captions_per_clip: 4, learning_rate: 0.002}
hast:
  text: {max_words: 16, min_count: 2}
  model:
    word_width: 128
    hidden_width: 192
    graph_width: 192
    attention_width: 96
    position_width: 32
    dropout: 0.3
  train: {epochs: 12, batch_size: 64, captions_per_clip: 4, learning_rate: 0.002, clip_norm: 1}
