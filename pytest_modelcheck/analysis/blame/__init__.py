"""Says why a score fell: in which rows, in which segment, and after a change to which columns."""
