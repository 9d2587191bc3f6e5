"""What a failed comparison says of its cause, and what a baseline keeps for that."""
