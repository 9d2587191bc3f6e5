"""Baseline files: their format, updates and pruning."""
