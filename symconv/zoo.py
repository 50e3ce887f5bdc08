"""Reference architectures in symconv's own layers. Their weights are unknowns, so a proof covers every training run.

Batch norm is left out: in eval mode it is a scale and a bias, which the convolution before it absorbs.
"""

from collections.abc import Callable
from typing import Any

from symconv import limits
from symconv.arguments import whole
from symconv.claims.groups import C4
from symconv.claims.symmetries import Symmetry
from symconv.layers.activations import ReLU, Sigmoid, Tanh
from symconv.layers.base import Layer
from symconv.layers.convolutions import Conv, ConvTranspose
from symconv.layers.group_convolutions import GroupConv, GroupPool, LiftConv
from symconv.layers.pools import MaxPool
from symconv.layers.structure import Identity, Parallel, Sequential

__all__ = ["p4_net", "padded_unet", "resnet18", "unet", "wavenet"]


def _conv(inputs: int, outputs: int, taps: int, ndim: int = 2, **options: Any) -> Conv:
    return Conv((taps,) * ndim, in_channels=inputs, out_channels=outputs, bias=True, **options)


def _doublings(depth: int) -> int:
    """The ``depth`` of a network whose period or reach doubles at each level."""
    depth = whole(depth, "depth", least=1)
    limits.refuse_above(limits.KERNEL_SIDE.bit_length() - 1, depth, "depth", "Use fewer levels.")
    return depth


def _unet(depth: int, width: int, in_channels: int, out_channels: int, ndim: int, **padding: str) -> Sequential:
    def block(inputs: int, outputs: int) -> list[Layer]:
        return [_conv(inputs, outputs, 3, ndim, **padding), ReLU(), _conv(outputs, outputs, 3, ndim, **padding), ReLU()]

    def level(inputs: int, channels: int, below: int) -> list[Layer]:
        if not below:
            return block(inputs, channels)
        grow = ConvTranspose((2,) * ndim, stride=2, in_channels=2 * channels, out_channels=channels, bias=True)
        coarse = Sequential(MaxPool((2,) * ndim), *level(channels, 2 * channels, below - 1), grow)
        skip = Parallel(Identity(), coarse, merge="concat", crop=not padding)
        return [*block(inputs, channels), skip, *block(2 * channels, channels)]

    width, ndim = whole(width, "width", least=1), whole(ndim, "ndim", least=1)
    limits.refuse_above(limits.SPATIAL_AXES, ndim, "ndim", "Merge or drop axes.")
    return Sequential(*level(in_channels, width, _doublings(depth)), _conv(width, out_channels, 1, ndim))


def unet(*, depth: int = 4, width: int = 64, in_channels: int = 1, out_channels: int = 2, ndim: int = 2) -> Sequential:
    """The U-Net of Ronneberger, Fischer and Brox (2015): no padding, and skips that are cropped to fit.

    ``depth`` counts the downsamplings, and ``width`` the channels before the first; each one doubles them.

    Examples
    --------
    >>> geometry = sc.analyze(sc.zoo.unet(), shape=(572, 572))
    >>> geometry.spoiled.shape, geometry.period
    ((388, 388), (16, 16))
    """
    return _unet(depth, width, in_channels, out_channels, ndim)


def padded_unet(
    *, depth: int = 3, width: int = 16, in_channels: int = 1, out_channels: int = 1, ndim: int = 2, mode: str = "zeros"
) -> Sequential:
    """A U-Net padded in ``mode``, whose output is as large as its input. Sides must be multiples of ``2 ** depth``.

    The other arguments are those of :func:`unet`.
    """
    return _unet(depth, width, in_channels, out_channels, ndim, padding="same", mode=mode)


def resnet18(*, width: int = 64, in_channels: int = 3) -> Sequential:
    """The trunk of ResNet-18 (He et al., 2015), up to its last feature map: 3x224x224 gives 512x7x7."""

    def block(inputs: int, outputs: int) -> Layer:
        stride = outputs // inputs
        first, second = _conv(inputs, outputs, 3, stride=stride, padding=1), _conv(outputs, outputs, 3, padding=1)
        shortcut = Identity() if stride == 1 else _conv(inputs, outputs, 1, stride=stride)
        return Sequential(Parallel(Sequential(first, ReLU(), second), shortcut), ReLU())

    width = whole(width, "width", least=1)
    stem = [_conv(in_channels, width, 7, stride=2, padding=3), ReLU(), MaxPool((3, 3), stride=2, padding=1)]
    outputs = [width * 2**stage for stage in range(4) for _ in range(2)]
    return Sequential(*stem, *map(block, [width, *outputs], outputs))


def wavenet(*, depth: int = 10, width: int = 16) -> Sequential:
    """A causal stack in the manner of WaveNet (van den Oord et al., 2016), on one axis.

    Its ``depth`` gated residual blocks each double the dilation, so an output reads the last ``2 ** depth`` samples.
    """

    def block(dilation: int) -> Layer:
        def branch(activation: Callable[[], Layer]) -> Layer:
            return Sequential(_conv(width, width, 2, 1, dilation=dilation, padding=[(dilation, 0)]), activation())

        gated = Parallel(branch(Tanh), branch(Sigmoid), merge="multiply")
        return Parallel(Identity(), Sequential(gated, _conv(width, width, 1, 1)))

    width = whole(width, "width", least=1)
    blocks = [block(2**level) for level in range(_doublings(depth))]
    return Sequential(_conv(1, width, 1, 1), *blocks, ReLU(), _conv(width, 1, 1, 1))


def p4_net(*, width: int = 4, in_channels: int = 1, group: Symmetry = C4) -> Sequential:
    """A group-equivariant network (Cohen and Welling, 2016) with one 2x2 pool, ending in a pool over orientations.

    It commutes with ``group`` at even sizes, and at odd ones the pool breaks that. ``group=D4`` gives p4m.
    """
    width = whole(width, "width", least=1)
    lift = LiftConv((3, 3), group, padding=1, bias=True, in_channels=in_channels, out_channels=width)
    mix = GroupConv((3, 3), group, padding=1, bias=True, in_channels=width, out_channels=width)
    return Sequential(lift, ReLU(), mix, ReLU(), MaxPool((2, 2)), mix, ReLU(), GroupPool(group))
