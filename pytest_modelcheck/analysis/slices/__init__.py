"""Scores segments of the held-out rows, and finds the weak ones."""
