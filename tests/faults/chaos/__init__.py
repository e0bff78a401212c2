"""Many tickets through many faults, judged by what the fakes saw."""
