"""What a search hands to the user: the record ``Counterexample``, which ``writing`` makes of a finding.

Its text, snippet, plot and file are reports, in ``symconv.reports``.
"""
