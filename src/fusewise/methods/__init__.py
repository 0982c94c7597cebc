"""Every method, by name and as a class to configure, and the base classes for a method of your own."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, since the papers' methods import PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
