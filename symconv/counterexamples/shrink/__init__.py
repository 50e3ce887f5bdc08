"""Makes a finding simple: a small frame, few non-zero values, and small whole numbers.

The ``passes`` propose simpler trials. The ``Shrinker`` keeps each one that still fails, and confirms the last.
"""
