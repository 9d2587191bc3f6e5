"""Gates on what an average hides."""
