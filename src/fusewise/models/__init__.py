"""What a fit produces: the interface that all models share, and the networks of the papers."""
