"""Workers, clusters, checkpoints, signals, memory and progress."""
