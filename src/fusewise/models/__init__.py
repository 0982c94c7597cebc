"""What a fit produces."""
