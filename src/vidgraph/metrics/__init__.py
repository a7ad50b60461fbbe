"""Caption and grounding scores, and their intervals."""
