"""Learners that predict survival curves."""
