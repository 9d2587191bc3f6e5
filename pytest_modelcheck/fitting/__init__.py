"""A model as steps, one fit, and its responses."""
