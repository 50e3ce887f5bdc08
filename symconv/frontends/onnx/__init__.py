"""ONNX files as models: traced node by node, and run by ONNX Runtime.

A file passes through these stages::

    storage = Storage(path)                  # the nodes as they are now; weights stay on disk until someone asks
    program = Program(storage, usage)        # the nodes that lead to the outputs that are meant
    graphs = T.trace_graphs(shape, usage, NodeWalk(program, ...))   # for proofs and geometry
    outputs = Session(program)(image)                               # for searches and tiles

- A ``Signature`` tells which of a program's inputs move and which are held still.
- A ``NodeWalk`` visits the nodes at one input size. It makes each a ``NodeCall``: the node with the values of its
  inputs, which are traced tensors, or a ``TypedConstant`` where they do not depend on the input.
- A call is first held against its operator's schema (``validity``). One on constants alone is computed (``folding``),
  or kept as a formula if it has an open side (``closed_forms``).
  Any other goes to its *translation*, a function in ``operators`` that calls :mod:`symconv.frontends.tensors`.
- A node becomes opaque if it has no translation, if it sets an attribute that the translation did not read, or if it
  is ``Disputed``: the specification and ONNX Runtime differ on it. So a graph means what both say.
- A ``PreciseSession`` repeats a run in float64, to tell a gap from rounding.

To cover another operator, add its translation to a table in ``operators``, and its name to the reference page.
"""

from symconv.frontends.onnx.model import OnnxModel

__all__ = ["OnnxModel"]
