"""How far a table has moved: from a reference, or from its own earlier periods."""
