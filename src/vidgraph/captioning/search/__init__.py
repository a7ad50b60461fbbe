"""Finds moments in videos by the meaning of a query."""
