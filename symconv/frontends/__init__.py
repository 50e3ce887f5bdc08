"""Presents every kind of model through one interface: a graph to reason about, and a function to run."""
