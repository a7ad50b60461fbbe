"""Region extractors: boxes with features, classes and scores."""
