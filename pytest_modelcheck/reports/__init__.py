"""Reports, rendered from result records alone."""
