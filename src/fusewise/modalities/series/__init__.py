"""The kind `series`: recordings of one or more channels over time."""
