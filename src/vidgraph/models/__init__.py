"""The model families, their recipes, and model folders."""
