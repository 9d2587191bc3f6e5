"""Searches, nested cross-validation and curves: batches of evaluations."""
