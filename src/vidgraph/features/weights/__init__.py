"""Downloading, reading and checking the weights of networks."""
