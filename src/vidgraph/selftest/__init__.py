"""Runs each family, objective and extractor on a device, and compares it with the CPU."""
