"""What a gate is written with."""
