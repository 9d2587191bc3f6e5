"""Where an evaluation's responses come from, and the samples and scores made of them."""
