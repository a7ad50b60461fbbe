"""Boxes for the noun phrases of any caption, with no training."""
