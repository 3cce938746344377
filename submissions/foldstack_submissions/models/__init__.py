"""Base models: what a contributor may hand over instead of predictions, and how it is trained."""
