"""Multiplies linear layers out into one convolution, in exact arithmetic.

Neither a row filter nor a column filter commutes with a quarter turn, but the blur that they make up does::

    pad ─► [1 2 1] ─► pad ─► [1 2 1]ᵀ        is        pad ─► [1 2 1]ᵀ [1 2 1]

- ``banks`` holds kernels as whole numbers over one denominator, and composes and adds them.
- ``operations`` tells which primitives are linear, and what their kernels are.
- A :class:`~views.ConvView` describes a node as one convolution of an earlier node, its *source*. A node has a view for
  each source that the padding between them allows. Its kernel is worked out only if it is needed.
- ``choosing`` goes back from the output, and replaces each node by its longest view that is not too costly.

It never looks at a side, so it serves any size. Where it reads trained weights, it holds for those alone.
"""

from symconv.rewrites.composing.choosing import composed

__all__ = ["composed"]
