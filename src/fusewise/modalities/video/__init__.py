"""The kind `video`."""
