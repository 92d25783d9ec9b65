"""Stored files, whose schemas do not change when a class or field is renamed."""
