"""What is predicted: how the target is read, learned, answered and scored."""
