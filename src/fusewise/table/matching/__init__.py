"""Matching what a user passes: columns to those at fit, fields of objects to columns, and `y` to the rows."""
