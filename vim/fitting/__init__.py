"""Cross-fitting every feature set, and scoring each as it arrives."""
