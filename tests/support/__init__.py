"""What the tests and the benchmarks share: a real server, and small competitions with known answers."""
