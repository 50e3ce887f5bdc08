"""Runtimes: they evaluate primitives on a library's kernels, and do nothing else.

Streams and sweeps cut a model into small programs. A runtime makes each a function of its own kind of array::

    runtime = runtime_for(model)
    function = runtime.compile(GraphProgram.of([graph]))
    (y,) = function([runtime.from_numpy(x)])          # x has the shape (channels, *sides)
    runtime.to_numpy(y)

- ``exact`` is NumPy, through the graph's own evaluation. It serves symconv's layers, whose integers stay exact.
- ``pytorch`` computes on a module's own device, and ``onnx`` in ONNX Runtime. Each is a short list of ``Kernels``:
  slice, convolve, and so on. ``emitting`` writes every primitive in those kernels, once for both, and ``windows``
  fuses a window with the pads and the spread before it, so that the zeros of a transposed convolution cost nothing.
  ``cpu_convolutions`` has those that PyTorch is slow at.
- ``choice`` picks the runtime for a model. ``stepping`` runs one step after another, and holds the state between them.

Nothing imports PyTorch or ONNX until a model needs it.
"""

from symconv.runtimes.base import Compiled, Runtime
from symconv.runtimes.choice import runtime_for

__all__ = ["Compiled", "Runtime", "runtime_for"]
