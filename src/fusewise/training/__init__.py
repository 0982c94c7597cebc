"""The ways to fit a model: in closed form, and by gradient descent."""
