"""Questions about tables and scores: segments, giveaway columns, drift and noise."""
