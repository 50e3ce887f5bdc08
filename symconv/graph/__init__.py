"""The few primitives that every model is lowered to, and what can be read off a graph of them.

A front end fills a builder. Proofs, geometry and runtimes then read the graph, and never the model::

    graph = Builder(channels=1, sides=(9,))
    x = graph.add(Pad(before=(1,), after=(1,), mode="reflect"), graph.input)
    x = graph.add(Window(size=(3,), stride=(2,), dilation=(1,), op="max"), x)
    x = graph.add(lowerings.pointwise("relu"), x)
    model = graph.finish(x, Layout((9,), (0,)), Layout((5,), (0,)))
    evaluate(model, np.arange(9))                 # array([1, 3, 5, 7, 8])

- A *tensor* has the shape (channels, *spatial). Whatever is no position counts as channels, the batch too. A
  ``Layout`` says how a tensor lies in the user's array.
- A spatial axis has a *grid* until a reduction collapses it. Its *side* is a number, a symbol, or ``None`` on the
  infinite grid. Channels, sides and grids together are a ``Space``.
- A *primitive* (``primitives``) is a frozen record of one operation. Code that handles primitives matches every one
  and ends in ``assert_never``, so that mypy finds each place that a new primitive needs a rule.
- A ``Node`` (``nodes``) applies a primitive to other nodes, and remembers the user's layer as its ``Origin``.
- ``Weights`` (``weights``) are numbers that are loaded on demand, or unknowns that a claim quantifies over. What a
  ``Pointwise`` computes is a record from ``functions``. So a graph is plain data: it pickles, and ``identity`` tells
  when two operations are the same.
- A ``Scan`` and an ``Attend`` have a direction: each position reads a ``Band`` of others (``bands``). A bias between
  two positions is a formula in their indices (``patterns``), so that neither depends on the length.
- ``lowerings`` and ``interpolation`` write common layers in primitives, once for every front end.
- ``evaluation`` gives each primitive its meaning on arrays, exactly on integers and rationals (``numbers``), and
  ``formulas`` gives it in SymPy. The other modules each read one property off a graph.
"""
