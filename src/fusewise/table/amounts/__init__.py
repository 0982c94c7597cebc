"""Numbers that come with more: a unit, or other numbers in the same cell."""
