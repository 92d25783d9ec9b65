"""Honest assessment of ensembles, and its plots."""
