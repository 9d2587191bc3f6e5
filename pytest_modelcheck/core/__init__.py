"""Result records, settings and errors. Standard library only."""
