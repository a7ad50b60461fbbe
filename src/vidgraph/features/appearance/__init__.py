"""Appearance extractors: one vector for each picture."""
