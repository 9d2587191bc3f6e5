"""Gates on curves and searches."""
