"""Entries scored on hidden rows, published leaderboards, the nightly run and the close."""
