"""The gates against a baseline in git, or against a saved run."""
