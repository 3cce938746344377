"""Stored files, all through Django's storage API."""
