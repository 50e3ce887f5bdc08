"""Decides whether one trial breaks the claim.

A ``Harness`` runs the model. An ``Experiment`` makes two inputs of a scene, and gives the ``Alignment`` of their
outputs: which position is compared with which. That arithmetic is the search's own, and shares nothing with the
prover's, so that each is a check on the other. ``compare`` then gives a ``Mismatch`` if the outputs differ by more than
the model's ``Noise`` allows. Last, ``rounding`` looks whether rounding that was blown up explains the gap after all.
"""
