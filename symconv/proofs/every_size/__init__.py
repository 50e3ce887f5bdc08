"""Proves a claim at a shape with open sides, case by case (see :mod:`symconv.sizes`).

Each case is the ordinary trace, prover and checker, run once on sizes. For a strided blur under a flip::

    n = 1 (mod 2), n >= 3     proved: the checker accepted a certificate
    n = 0 (mod 2), n >= 4     not proved: a side condition fails
    n <= 2                    left out: a map is one pixel wide

- ``question`` opens the model, and ``settling`` tells how one case ends.
- A ``coverage`` finds the cases, and from them the sizes at which the claim is proved. ``interior`` takes out those
  at which the boundary spoils all that the claim would compare.
- The ``proof`` keeps each case's example and certificates, and checks them again, and that they leave no size out.
"""
