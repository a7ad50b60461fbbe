"""From a video file to its captions."""
