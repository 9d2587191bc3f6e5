"""Splitters, and the checks on a split."""
