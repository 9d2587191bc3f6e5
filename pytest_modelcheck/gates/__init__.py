"""The assertions: each asks the engine, compares, and returns a verdict."""
