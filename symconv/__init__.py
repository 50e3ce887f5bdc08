"""Prove what a convolutional model does under shifts, turns and flips, or find an input that shows otherwise."""

import lazy_loader

__version__ = "0.1.0"

# Each name of __init__.pyi loads its module when it is first used, so a command starts with no more than it needs.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("strategies", "theorems", "zoo")]
