"""Small PyTorch models for the tests and benchmarks of geometry and tiling."""

import torch
from torch import nn


class Around(nn.Module):
    """`function(x, layer)`: hand-written code around a layer."""

    def __init__(self, function, layer=None):
        super().__init__()
        self.function, self.layer = function, layer or nn.Conv2d(1, 1, 3, padding=1)

    def forward(self, x):
        return self.function(x, self.layer)


def is_run(x):
    """False in a trace, so code that asks does something that its trace does not show."""
    return not torch.overrides.has_torch_function((x,))


def _skip(x, inner):
    return torch.cat([x, inner(x)], 1)


def unet(depth, width, outputs=1):
    """A padded U-Net with `depth` downsamplings."""

    def block(inputs, channels):
        first, second = (nn.Conv2d(count, channels, 3, padding=1) for count in (inputs, channels))
        return [first, nn.ReLU(), second, nn.ReLU()]

    def level(inputs, channels, below):
        if not below:
            return block(inputs, channels)
        lower = level(channels, 2 * channels, below - 1)
        inner = nn.Sequential(nn.MaxPool2d(2), *lower, nn.ConvTranspose2d(2 * channels, channels, 2, 2))
        return [*block(inputs, channels), Around(_skip, inner), *block(2 * channels, channels)]

    return nn.Sequential(*level(1, width, depth), nn.Conv2d(width, outputs, 1)).eval()
