"""What an analysis returns: tables, diagnostics, plots, reports and stored files."""
