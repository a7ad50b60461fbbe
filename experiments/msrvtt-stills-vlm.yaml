# The pretrained model on the clips of msrvtt-stills.yaml, or on as few as 300 of those for training.
# vidgraph run --configfile msrvtt-stills-vlm.yaml
preset: finetune
datasets: [msrvtt-stills-vlm]
data: {captions: captions.csv, videos: videos}

run: [vlm-zero-shot, vlm, vlm-scst]
seeds: 1

sampling: {frames: 2}
video_lm:
  train: {epochs: 1}
variants:
  vlm-scst:
    train: {learning_rate: 1.0e-4}   # Five times the usual one, for 150 updates.
