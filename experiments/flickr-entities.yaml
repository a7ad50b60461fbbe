# HAST's grounding claims, on pictures whose phrases have boxes.
# vidgraph run --configfile flickr-entities.yaml
preset: laptop
datasets: [flickr-entities]
data: {captions: captions.jsonl, videos: pictures}

run: [zhou-gvd, knn-hast, hast-no-init, hast-no-refine, hast-no-supervision]
ground: [temporal-attention]   # A captioner without regions, whose words get a detector's boxes.
seeds: 3

sampling: {frames: 1}
regions: {extractor: owl, model: google/owlvit-base-patch32, count: 24, short_side: null}
appearance: {extractor: timm, model: resnet50.a1_in1k}
motion: {frames: 2, size: 32}   # A picture has none, so it is as small as can be.
hast:
  train: {epochs: 8, learning_rate: 0.006, anneal: true}
