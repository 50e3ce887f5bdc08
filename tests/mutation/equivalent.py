"""Mutants that no test can catch, each under its reason."""

EQUIVALENT = {}
