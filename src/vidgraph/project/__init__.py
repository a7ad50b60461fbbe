"""A project: the settings, joined with the components that they name. Needs no torch."""
