"""The contrast between two sets of models, and each kind of interval and test for it."""
