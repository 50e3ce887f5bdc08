"""PyTorch modules as models. This package imports torch, so it is loaded only once the user has given a module."""

from symconv.frontends.pytorch.model import TorchModel

__all__ = ["TorchModel"]
