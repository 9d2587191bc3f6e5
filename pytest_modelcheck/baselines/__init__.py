"""Baseline files: their format, updates and pruning. Standard library only."""
