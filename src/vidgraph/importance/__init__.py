"""Permutation importance: what a model loses when one of its inputs is corrupted."""
