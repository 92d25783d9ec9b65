"""The guard's score test: its statistic, its directions, and the fits that it needs."""
