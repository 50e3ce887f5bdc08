"""Traces a module at a shape with open sides (see :mod:`symconv.sizes`).

The stand-ins then have PyTorch's own ``SymInt`` for those sides, so its C++ code either follows them or refuses.

- ``numbers`` wraps a size for PyTorch, and for the model's code, to which it passes for an int.
- ``tracer`` unwraps sizes for the rules, and ``scalars`` follows those that the model puts in a tensor of one number.
- ``patterned`` holds the constants that have an open side, such as masks, as formulas in their indices.
- ``witness`` notes the calls that the model makes, and its ``type_checks``. ``graphs`` accepts a trace, or a rejection,
  only if they are those that it makes with plain numbers at the run's example.
- ``recompiling`` has ``branchless`` compute ``int(n)`` and small branches on a parity, so that they neither freeze a
  size nor split a case. ``pools`` spares one more idiom. ``bytecode`` tells whether the model may catch an error, and
  whether a text is only a message.
"""
