"""HAST's initial graphs."""
