"""Files to a `Table`, and answers to files."""
