"""One thin entry point for each rule."""
