"""Base models that the workers train, and what a stack of them can then do."""
