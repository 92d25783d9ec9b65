"""The convex problems that weight an ensemble's learners."""
