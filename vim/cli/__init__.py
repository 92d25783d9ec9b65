"""The ``superlearner`` command."""

from vim.cli.commands import main

__all__ = ["main"]
