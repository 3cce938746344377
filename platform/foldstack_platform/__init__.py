"""The Django project: one app per subject, with its services, pages and REST API."""
