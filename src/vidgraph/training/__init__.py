"""Batches, the loop, objectives and checkpoints."""
