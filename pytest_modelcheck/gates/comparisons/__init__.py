"""Gates that compare a model with a baseline, a champion or a constant."""
