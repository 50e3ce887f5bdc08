"""A wrapper that tests of several packages use. It needs PyTorch, so import it after ``importorskip``."""

from torch import nn


class Lambda(nn.Module):
    """A function of the input, and of some layers, as a module."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)
