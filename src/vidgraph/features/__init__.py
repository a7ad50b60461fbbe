"""Extractors, importers and the stores that they fill."""
