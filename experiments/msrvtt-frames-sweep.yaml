# Chooses each row's recipe for msrvtt-frames.yaml, on the validation split alone.
# vidgraph run sweep --configfile msrvtt-frames.yaml msrvtt-frames-sweep.yaml
seeds: 1
sweep:
  baseline: &grid {train.learning_rate: [0.0015, 0.003], train.epochs: [3, 6]}
  cgo-only: *grid
  lpa-only: *grid
  lsg: *grid
  d-lsg: *grid
