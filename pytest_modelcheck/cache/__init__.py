"""Fingerprints, and the stores that they are keys to."""
