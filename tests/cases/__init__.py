"""Ordinary input that once gave a wrong answer without a word: a file for each kind of fault."""
