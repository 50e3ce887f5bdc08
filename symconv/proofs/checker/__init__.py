"""The trusted part of a proof. Nothing is "proved" until :func:`replay.check` has accepted its certificate.

A proof follows two runs of a model, the *plain* one and the one on the *moved* input. Take a 3-tap convolution of
stride 2 under a shift by 4::

    input         moved[p] = plain[p - 4]      the relation says so
    convolution   moved[p] = plain[p - 2]      its lemma needs -4 = 2 u for a whole u
    conclusion    the claim asks for a shift by 4 / 2, and that is what the last fact says

- A :class:`~goals.Goal` is one relation, put in terms of the graphs of the two runs.
- A :class:`~facts.Fact` is what is known of one tensor of each run: an :class:`~facts.AxisMap` for each spatial axis,
  which pairs their positions, and a :class:`~channels.ChannelMap`, which pairs their channels.
- A *rule* makes the fact about two nodes from the facts about their inputs. An :class:`~applications.Application` is
  one use of a rule, and a side condition that fails there is a :class:`~faults.Fault`.
- A *certificate* holds a :class:`~certificates.Hint` for each application: which nodes to pair, and the guesses that
  no rule can compute. It comes from the prover, and nothing in it is taken on trust.

Read ``replay`` first, then ``rules``, which calls ``axis_rules`` and ``channel_rules``, and then ``conclusion``.
``lemmas`` has SymPy derive what the rules apply. ``writing_out`` is a second way to a proof, for small sizes.

Causality pairs no values, so it has other facts: ``lags`` bounds how far ahead each map reads, and
:func:`replay.bounded` holds the output's bound against the claim.
"""
