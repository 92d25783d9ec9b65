"""The one reader: what each column holds, whether it came from Python or from a file."""
