"""Checking and stacking prediction files on this machine, with the server's own code."""
