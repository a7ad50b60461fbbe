"""The vidgraph command."""
