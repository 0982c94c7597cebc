"""A `Table` of named columns, and its cells as numbers, dates and categories."""
