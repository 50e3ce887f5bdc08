"""Finds certificates. Nothing here is trusted, so it may guess freely.

- ``pairing`` says which nodes of the two runs go together. ``exchanging`` tries harder where a turn swaps branches.
- ``timing`` picks the way to a proof of causality.
- ``drafts`` fills in the guesses: how a layer permutes its channels (see ``matching``), and how a constant moves.
- ``probing`` tells from one random input whether a small claim is worth writing out.
"""
