"""Turns a caption folder into a training set: a clip file and a caption for each segment."""
