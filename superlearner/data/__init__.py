"""Reading a table once: its columns, outcome, censoring, weights, clusters and folds."""
