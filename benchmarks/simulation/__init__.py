"""The simulation study. Each module beside ``runner`` defines the ``CELLS`` of one topic."""
