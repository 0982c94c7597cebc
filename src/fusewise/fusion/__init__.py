"""The papers' mathematics, as pure PyTorch functions and modules. The discrete theory is in `discrete`."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads on first use, so the default method predicts without PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
