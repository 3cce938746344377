"""What every app's REST routes share."""
