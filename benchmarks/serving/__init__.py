"""The parts of the benchmark of `regreen serve`."""
