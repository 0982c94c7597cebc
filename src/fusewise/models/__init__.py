"""What a fit produces: the interface that all models share, and the networks of the papers."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, since the networks import PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
