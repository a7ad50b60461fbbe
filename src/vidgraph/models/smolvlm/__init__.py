"""SmolVLM2, the default model, in plain torch: greedy captions on a CPU, with no transformers.

Importing transformers takes as long as half a caption, and its layers can't hold packed weights.
This computes what transformers does, which the tests check. Training, adapters, GPUs and stored
tokens stay with transformers, and so does any checkpoint that `config.py` doesn't describe.
"""
