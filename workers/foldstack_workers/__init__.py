"""Celery: the queued jobs, the nightly schedule and the sweeper."""
