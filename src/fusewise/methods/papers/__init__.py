"""The methods that train by gradient descent, and their one trainer."""
