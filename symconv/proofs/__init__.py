"""Proofs. A prover guesses, and a small checker that it must convince has the last word::

    claim ─► relations ─► goals ─► prover ─► certificate ─► checker ─► Proof
                                                               └─► faults ─► blame ─► Failure

- A relation between two models goes the same way, with a graph of each. One about a cut in time has a certificate of
  its own, which names a way to bound what each map reads (``checker/lags``).
- ``attempt`` drives this for a :class:`~question.Question`, and ``tiles`` for "a tile equals the whole".
- ``every_size`` runs an attempt once for each case of a shape with open sides, and checks that the cases cover it.
- ``checker`` is trusted, with that and with ``algebra``, which checks the steps of its lemmas. Nothing else here is: a
  fault in ``prover`` can only turn a "proved" into "unknown", and one in ``blame`` can only name the wrong layer.
- ``narration`` writes what the checker accepted as the steps that users read.
- ``expressions`` and ``residuals`` write single pixels out in SymPy, and ``closed_forms`` for every position and size.
"""
