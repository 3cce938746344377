"""Queued work. The database owns a job's state; a Celery message only wakes a worker."""
