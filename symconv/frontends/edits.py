"""Changes to a model's layers and weights, as repairs and fits ask for them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symconv.graph.weights import Unknown, Values, Weights


class Edit(NamedTuple):
    """New settings for the windows of one layer. What is ``None`` stays as it is.

    Attributes
    ----------
    mode : str
        What it pads with, such as "circular" or "zeros".
    leading : int
        A spatial axis, counted from the end, along which all its padding goes before the start.
    unpadded : bool
        Whether it loses all its padding.
    padding, size : tuple of int
        Its padding at both ends and its window, along each spatial axis. They come together.
    kernel : function
        From its weights, which end in the spatial axes, to new ones. They need not be a parameter.
    numbers : function
        Applied to each array of floats that the layer uses, whatever its shape: kernels, biases and statistics.
    """

    mode: str | None = None
    padding: tuple[int, ...] | None = None
    size: tuple[int, ...] | None = None
    kernel: Callable[[np.ndarray], np.ndarray] | None = None
    unpadded: bool = False
    numbers: Callable[[np.ndarray], np.ndarray] | None = None
    leading: int | None = None


class Trainable(NamedTuple):
    """A model's weights as ``unknowns`` that can be set.

    ``build`` makes a copy of the user's model with values for them, and ``varies`` tells the weights of the graph
    that they may reach.
    """

    unknowns: tuple[Unknown, ...]
    build: Callable[[Values], object]
    varies: Callable[[Weights], bool]
