# Captions in your own style: a pretrained video-language model, fine-tuned on your videos.
# A few dozen clips with a sentence or two each are enough. It fits a CPU, and can use a GPU.
# A deleted line keeps the preset's value. docs/reference/configuration.md lists every setting.
preset: finetune
datasets: [own-videos]

data:
  # A row for each caption, with the columns video and caption, and optionally start, end, split.
  captions: captions.csv
  videos: videos
  # allow_subset: true   # Continue when some videos are missing.
# on_bad_video: skip     # Leave out missing and broken videos, instead of stopping.

# The model zero-shot, and fine-tuned. Add vlm-scst to train that further on CIDEr.
run: [vlm-zero-shot, vlm]
seeds: 1
shards: 2

# More frames show more of an action, and take longer. With a GPU, use 8.
# `auto` is 2, or 4 for Qwen, which fuses frames in pairs.
sampling: {frames: auto, short_side: 512}
tokens:
  # From huggingface.co, once: 2 GB. With a GPU, try Qwen/Qwen3-VL-4B-Instruct.
  model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
  frames: 64   # All that are sampled, up to this many.

# The number of updates follows from the data: two passes over the clips, and more if they are few.
# video_lm:
#   model: {lora_rank: 8}
#   train: {epochs: 2, min_steps: 100, learning_rate: 4.0e-4}
