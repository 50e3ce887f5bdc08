"""Changes to the size, the claim or a copy of the model, each proved before it is offered.

A *proposer* looks at a failure and yields a :class:`~changes.Change`: another question to try. Those in ``sizes``
change the shape, those in ``claims`` weaken the claim, and those in ``models`` edit a copy of the model. Those in
``latency`` do either against a leak. ``finding`` tries them one at a time and then together, within an
:class:`~changes.Effort` while a result is being printed.
"""
