"""Held-out predictions of a model, and the scores that follow from them."""
