"""What is regressed and scored: an outcome that is observed, censored or under treatment."""
