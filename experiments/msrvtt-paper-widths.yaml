# `lsg` at the paper's widths, with the preset's recipe until past both halvings. Validation only.
# vidgraph run sweep --configfile msrvtt-paper-widths.yaml
preset: msrvtt
data: {allow_subset: true}
shards: 4

run: [lsg]
seeds: 1

sampling: {frames: 4, short_side: 224}
regions: {extractor: detr, model: facebook/detr-resnet-50, count: 16, short_side: 224}
appearance: {extractor: transformers, model: google/siglip2-base-patch16-224}
motion: {extractor: inflated, model: resnet18.a1_in1k, frames: 4, size: 112}

dlsg:
  train: {epochs: 8}

# Both points share one training.
sweep:
  lsg: {decode.length_penalty: [0, 1]}
