# The demo, as small as it can be while every stage still has work to do.
preset: demo
run: [d-lsg, rg-hast]
shards: 1
shapes: {train: 12, val: 4, test: 4}
detector_training: {steps: 40, batch_size: 4}
motion_training: {steps: 5, batch_size: 4}
relations: {width: 8, epochs: 1}
scores: {resamples: 20}
min_region_score: 0
dlsg:
  model: {word_width: 8, hidden_width: 16, graph_width: 16, attention_width: 8}
  critic: {width: 8, steps: 2}
  train: {epochs: 6, batch_size: 12, learning_rate: 0.02, validate_every: 2}
hast:
  text: {min_count: 1}
  model: {word_width: 8, hidden_width: 16, graph_width: 16, attention_width: 8, position_width: 4}
  train: {epochs: 6, batch_size: 12, learning_rate: 0.02, validate_every: 2}
