"""The captioners. They know tensors only."""
