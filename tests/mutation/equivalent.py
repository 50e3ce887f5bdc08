"""Mutants that no test can catch: under each reason, how many of them each function has."""

EQUIVALENT = {}
