"""Refuses a model, or arguments for its fit, that would be judged on an easier exam."""
