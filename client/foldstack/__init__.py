"""Foldstack: stack a team's models on shared folds."""
