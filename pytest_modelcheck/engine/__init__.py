"""Turns a model, data and folds into predictions, fitting as little as it can."""
