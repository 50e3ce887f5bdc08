"""What users ask, and what it means.

A *claim* (``properties``, ``causal``, ``agrees``) yields *relations* between two runs, and nothing else asks which
class it has. A relation's ``motion`` (``motions``) says how the two runs differ:

============== ===================================================== ==============================
``Motion``     the input is shifted, flipped or turned on its grid   ``Equivariance``, ``Invariance``
``Rotation``   it is turned by any angle                             the same
``Cut``        it is changed from some time on                       ``Causal``
``OtherModel`` it is the same, and another model runs                ``Agrees``
============== ===================================================== ==============================

``symmetries`` and ``groups`` are the users' names for motions, and ``actions`` says how they move the channels.
"""
