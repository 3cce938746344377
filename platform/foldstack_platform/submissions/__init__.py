"""Submissions: taking them in, judging them, and admitting them to stacks."""
