# D-LSG's Table 2 on MSR-VTT, or on as many of its clips as you have, sized for a CPU.
# vidgraph run --configfile msrvtt-frames.yaml
preset: msrvtt
data: {allow_subset: true}
shards: 4

run: [baseline, cgo-only, lpa-only, lsg, d-lsg]
seeds: 2

sampling: {frames: 4, short_side: 224}
regions: {extractor: detr, model: facebook/detr-resnet-50, count: 16, short_side: 224}
appearance: {extractor: transformers, model: google/siglip2-base-patch16-224}
motion: {extractor: inflated, model: resnet18.a1_in1k, frames: 4, size: 112}

dlsg:
  text: {word_prior: true}
  model: {word_width: 256, hidden_width: 256, graph_width: 256, attention_width: 128}
  critic: {width: 128}
  train:
    epochs: 3
    captions_per_clip: 4
    learning_rate: 0.0015
    anneal: true
    beta1: 0.9
    beta2: 0.999
    halve_after: []
    teacher_floor: 1
  decode: {length_penalty: 1}

# Each row has its best learning rate and length in msrvtt-frames-sweep.yaml.
variants:
  lpa-only: {train: {learning_rate: 0.003}}
  d-lsg: {train: {learning_rate: 0.003}}
