"""What contributors bring: reading, aligning and checking files; base models and their sandbox."""
