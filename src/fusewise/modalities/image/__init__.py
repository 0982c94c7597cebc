"""The kind `image`."""
