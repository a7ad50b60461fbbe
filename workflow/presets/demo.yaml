# The demo: both papers on `shapes`, a data set that the run generates. It needs no download, and
# no GPU. The detector and the motion network are trained by the run, and the models are small.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: demo
datasets: [shapes]
papers: [dlsg, hast]
seeds: 1
shards: 2

data:
  kind: shapes
shapes: {train: 400, val: 60, test: 60}
sampling:
  frames: 10

regions: {extractor: trained, count: 6}
appearance: {extractor: trained}
motion: {extractor: trained, frames: 4, stride: 10, size: 32}
detector_training: {steps: 300, batch_size: 8}
motion_training: {steps: 700, batch_size: 16}
relations: {width: 64, epochs: 20}

dlsg:
  text: {max_words: 14}
  model: {word_width: 32, hidden_width: 64, graph_width: 64, attention_width: 32, dropout: 0.1}
  critic: {width: 32, steps: 2}
  train: {epochs: 20, batch_size: 64, learning_rate: 0.002, teacher_floor: 1, validate_every: 4}

hast:
  text: {max_words: 14}
  model:
    word_width: 32
    hidden_width: 64
    graph_width: 64
    attention_width: 32
    position_width: 16
    temporal_layers: 1
    dropout: 0.1
  train:
    epochs: 8
    batch_size: 64
    learning_rate: 0.004
    decay: 0.9
    clip_norm: 1
    validate_every: 2

# A variant of your own joins its paper's ablation table:
# variants:
#   wide-lsg: {extends: lsg, model: {hidden_width: 128}}
