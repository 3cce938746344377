"""Real services and server processes on loopback, and faults to inflict on them. The benchmarks use it too."""
