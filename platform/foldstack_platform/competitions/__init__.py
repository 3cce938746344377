"""Competitions: their data, folds, settings and audit log."""
