"""The search for counterexamples: what to draw, how to judge it, and how to shrink it."""
