"""Tables, columns and labels, in any container."""
