"""Stacks: numbered, immutable refits of the meta-learner."""
