"""Gates on a score."""
