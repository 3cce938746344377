"""Runs a function in a new process, under limits and, for contributed code, confined by the kernel."""
