"""Gates on the data."""
