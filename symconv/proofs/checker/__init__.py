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

To audit it, read in this order:

1. ``facts`` and ``channels`` say what a fact means. Each rule must keep that true, and can be read alone.
2. ``replay`` runs through the hints, and ``rules`` takes one step.
3. ``axis_rules`` pairs positions. It leaves padding to ``padding``, several inputs to ``join_rules``, scans and
   attention to ``band_rules``, and tables to ``table_rules``. ``lemmas`` has SymPy derive what they apply.
4. ``channel_rules`` pairs channels. It leaves convolutions to ``filters``, and products of matrices to ``mix_rules``.
5. ``conclusion`` holds the last fact against the relation, and ``goals`` lists the rewritten graphs that may stand in
   for the model's own.

There are two other ways to a proof. ``writing_out`` compares the ``pixels`` of a small claim as ``terms``. Causality
pairs no values: ``lags`` bounds how far ahead each map reads, and :func:`replay.bounded` holds that against the claim.
"""
