"""symconv's own layers, for writing a model down without a framework.

A layer is an immutable record with one method that matters: ``lower`` adds its primitives to a graph. Calling the
layer evaluates that graph, so what runs is the very thing that is proved::

    class SmoothPool(Layer):
        def lower(self, graph, x, name):
            ones, twos = (1,) * len(x.sides), (2,) * len(x.sides)
            x = lowerings.window(graph, x, size=twos, stride=ones, dilation=ones, op="max")
            return lowerings.window(graph, x, size=twos, stride=twos, dilation=ones, op="mean")

- ``base`` holds ``Layer``. A layer's *name* is its place in the model, such as "1.0", and names its weights too.
- ``structure`` nests layers in sequence and in parallel.
- ``framing`` turns a stride, a dilation and a padding such as "same" into a ``WindowFrame``, which ``convolutions``,
  ``group_convolutions`` and ``pools`` share.
- ``weighted`` gives a layer its weights. Those that the user leaves out are *unknowns*, so a proof covers them all.
- ``activations`` and ``formula`` also take a user's own function, which ``user_functions`` calls on symbols.
"""
