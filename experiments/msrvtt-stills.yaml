# D-LSG's claims, on MSR-VTT clips of two frames each.
# vidgraph run --configfile msrvtt-stills.yaml
preset: laptop
datasets: [msrvtt-stills]
data: {captions: captions.csv, videos: videos}

run: [baseline, cgo-only, lpa-only, lsg, d-lsg]
seeds: 3

sampling: {frames: 2}
dlsg:   # A short schedule, so that a CPU gets through the 15 trainings.
  text: {word_prior: true}
  # As its scores were measured.
  model: {normalise_regions: false, scale_aggregation: true, standardise_features: false}
  train: {epochs: 4, learning_rate: 0.003, anneal: true}
