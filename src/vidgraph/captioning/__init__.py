"""Probing, decoding and sampling."""
