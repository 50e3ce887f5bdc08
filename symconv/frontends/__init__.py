"""Presents every kind of model through one interface: graphs to reason about, and a function to run.

A verb opens what the user gave, and from then on asks only the :class:`~symconv.frontends.model.Model`::

    model, shape = open_model(stereo, {"left": (1, 3, 64, 64), "right": (1, 1, 64, 64)}, Usage())

    shape                                    # (1, 4, 64, 64): both inputs, side by side along the channels
    for name, output in model.outputs(shape).items():
        output.graph(shape)                  # "fine" and "coarse", from one trace
    image = model.packing.pack({"left": left, "right": right})
    model.assemble(model.infer(image))       # what stereo(left, right) returns

- The *source* is the user's own object. ``recognition`` tells its kind: symconv's ``layers``, a module or a function of
  tensors (``pytorch``), an ``onnx`` file, or a ``function`` of arrays, which alone is not *transparent*: it has no
  graph. Both frameworks lower their operators through ``tensors``.
- The *usage* (``usage``) is how the source is to be called: which outputs are meant, which inputs are *held* still, the
  dtype, and the ``axes`` that hold positions.
- Inputs that move together are *packed* into one array (``packing``), so that graphs, proofs and searches know of one
  input only.
- Each array that the source returns is an *output* with a name, and the *structure* (``outputs``) puts them back.
- An *edit* (``edits``) asks for a copy with other padding or kernels in a named layer.
"""
