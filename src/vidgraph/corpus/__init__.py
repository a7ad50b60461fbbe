"""Data sets in one shape: clips, captions and boxes."""
