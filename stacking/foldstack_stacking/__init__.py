"""Arrays in, stack out: metrics, folds, meta-learners, contributions and the leak screen."""
