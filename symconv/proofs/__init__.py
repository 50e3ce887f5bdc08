"""Proofs: lemmas that SymPy derives, the rules that apply them layer by layer, and a prover that guesses for them."""
