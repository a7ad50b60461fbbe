# The pretrained model on the clips of msrvtt-stills.yaml.
# vidgraph run --configfile msrvtt-stills-vlm.yaml
preset: finetune
datasets: [msrvtt-stills-vlm]
data: {captions: captions.csv, videos: videos}

run: [vlm-zero-shot, vlm]
seeds: 1

sampling: {frames: 2}
video_lm:
  train: {epochs: 1}
