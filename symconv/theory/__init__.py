"""What sharing weights costs and saves: the floor under the loss, and the number of parameters.

A convolution gives equal scores to equal patches, whatever its weights. :func:`~symconv.loss_floor` reads the user's
images (``dataset``), gives each output a *label* that stands for all that it reads (``labels``), and adds up how far
the targets within each *group* of equal labels are spread (``sums``): no weights can do better. If the model is linear
in its weights (``linearity``), the best ones are solved for (``fitting``, ``least_squares``). ``parameters`` counts
weights, and ``derivations`` checks the steps of :mod:`symconv.theorems`.
"""
