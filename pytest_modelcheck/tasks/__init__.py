"""What y is, and so how a model is split, asked and scored."""
