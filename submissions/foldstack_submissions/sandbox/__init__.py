"""Runs a function in a fresh interpreter, under limits and, for contributed code, confined by the kernel."""
