"""The two large forms: what is fixed at creation, and what a host may change."""
