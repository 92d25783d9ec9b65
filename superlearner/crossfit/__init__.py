"""Fitting libraries on folds: tasks on joblib, the cache, and stacking."""
