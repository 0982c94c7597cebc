"""The kind `audio`."""
