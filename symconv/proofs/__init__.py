"""Proofs: a prover that guesses, a checker that it must convince, and the steps and causes that users read."""
