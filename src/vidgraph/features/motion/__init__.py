"""Motion extractors: one vector for each short run of frames."""
