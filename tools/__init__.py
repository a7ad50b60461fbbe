"""For working on a clone. Without this file, the `tools` that detectron2 installs would win."""
