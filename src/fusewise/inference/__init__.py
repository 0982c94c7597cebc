"""From a table to answers."""
