"""Array operations on traced tensors, for the front ends of frameworks.

A front end walks its model and calls these as it would call NumPy::

    from symconv.frontends import tensors as T

    def trace(tracing):                          # called again if the spatial axes were guessed wrongly
        x = tracing.input
        tracing.graph.origin = Origin("stem", "Conv", "kernel 3")     # before each layer
        try:
            y = T.convolution(x, T.Constant(shape, load), None, stride=(1, 1), before=(1, 1), after=(1, 1))
            y = T.elementwise("leaky_relu", y, 0.1)
        except T.Unsupported as error:
            y = tracing.opaque(error, output_shape, [x])
        return {"": tracing.finish(y)}           # a graph for the name of each output

    graphs = T.trace_graphs(input_shape, usage, trace)

- A :class:`Traced` depends on the input. It is immutable, has a ``shape``, and knows which of its axes hold space.
  Reshapes and permutes are bookkeeping: they may merge spatial axes into tokens, split them into blocks, and undo both.
- Its ``provenance`` may tell how it was made, where the next operation then has a better lowering: a product that is
  known to hold attention scores reads a band of keys, or forgets their order (``scores``, ``attending``).
  Dropping a provenance never changes a value.
- A :class:`Constant` does not depend on the input, and is loaded only when its numbers are needed. The front end
  folds operations on constants itself. Python numbers serve as operands too. A constant that was made from ``arange``
  or the like has a *pattern* (``closed_forms``), from which a mask's bands are read at every size (``masks``).
- Axes are the array's, and may be negative. Dtypes are not tracked: truth values are 0 and 1, and a cast is the
  function "trunc" or "ne".
- A :class:`Complex` is a pair of real arrays, so the graph computes with real numbers alone.
- Where the user stated the spatial axes, all others hold channels, and windows may slide along those too.
- Every operation is exact, or raises :class:`Unsupported`, whose text follows the layer's name in a sentence.
  Operands that do not fit together raise :class:`Misfit`: the framework would reject them too.
- ``FUNCTIONS`` lists what :func:`elementwise` knows by name; it also takes an :class:`AtenOperator`.
"""

from symconv.frontends.tensors.closed_forms import lags
from symconv.frontends.tensors.complex_values import (
    Complex,
    complex_power,
    complex_product,
    complex_quotient,
    complex_sum,
    polar,
)
from symconv.frontends.tensors.elementwise import apply, broadcast_like, elementwise, ones_on_grid
from symconv.frontends.tensors.indexing import expand, flip, pad, roll, select, slice_axis, split, take, tile
from symconv.frontends.tensors.joining import concatenate, overwrite, stack
from symconv.frontends.tensors.layout import moveaxis, permute, permuted, reshape, reshaped, squeeze, unsqueeze
from symconv.frontends.tensors.products import as_additive, attention, embedding, for_each_head, linear, matmul
from symconv.frontends.tensors.reductions import (
    batch_norm,
    group_norm,
    layer_norm,
    log_softmax,
    log_sum_exp,
    norm,
    reduce,
    scale_and_shift,
    softmax,
    standardize,
    variance,
    winner,
)
from symconv.frontends.tensors.resizing import (
    adaptive_pool,
    antialias,
    pixel_shuffle,
    pixel_unshuffle,
    resample,
    resize,
)
from symconv.frontends.tensors.scans import accumulate, recur
from symconv.frontends.tensors.spectra import Frames, Waves, fourier, fourier_to_real, istft, stft
from symconv.frontends.tensors.tracing import Tracing, trace_graphs
from symconv.frontends.tensors.values import (
    Array,
    BlockWinners,
    Constant,
    Filling,
    Misfit,
    Operand,
    Traced,
    Unsupported,
    broadcast_shape,
    completed_shape,
    holds_space,
    traced,
)
from symconv.frontends.tensors.windows import Sliding, convolution, fold_patches, patches, pool, transposed_convolution
from symconv.graph.functions import FUNCTIONS, AtenOperator

__all__ = [
    "FUNCTIONS", "Array", "AtenOperator", "BlockWinners", "Complex", "Constant", "Filling", "Frames", "Misfit",
    "Operand", "Sliding", "Traced", "Tracing", "Unsupported", "Waves", "accumulate", "adaptive_pool", "antialias",
    "apply", "as_additive", "attention", "batch_norm", "broadcast_like", "broadcast_shape", "completed_shape",
    "complex_power", "complex_product", "complex_quotient", "complex_sum", "concatenate", "convolution", "elementwise",
    "embedding", "expand", "flip", "fold_patches", "for_each_head", "fourier", "fourier_to_real", "group_norm",
    "holds_space", "istft", "lags", "layer_norm", "linear", "log_softmax", "log_sum_exp", "matmul", "moveaxis", "norm",
    "ones_on_grid", "overwrite", "pad", "patches", "permute", "permuted", "pixel_shuffle", "pixel_unshuffle", "polar",
    "pool", "recur", "reduce", "resample", "reshape", "reshaped", "resize", "roll", "scale_and_shift", "select",
    "slice_axis", "softmax", "split", "squeeze", "stack", "standardize", "stft", "take", "tile", "trace_graphs",
    "traced", "transposed_convolution", "unsqueeze", "variance", "winner",
]  # fmt: skip
