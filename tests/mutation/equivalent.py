"""Mutants that no test can catch: under each reason, how many of them each function has."""

EQUIVALENT = {
    "A shortcut: the longer way gives the same answer.": {
        "algebra.follows_by_algebra": 1,
        "applications.Application.shares_weights": 1,
        "axis_rules._slid": 1,
        "channel_rules._combined": 3,
        "channels.first_block": 1,
        "offsets.congruent": 1,
        "rules._is_same_operation": 1,
        "rules._shared_signs": 1,
    },
    "It spares SymPy work that could only find more zeros, each of them real.": {"background._mapped": 1},
    "Either of a term and its negative may stand for both.": {"terms.Term.unsigned": 2},
    "The symbol stands for every whole number, and so does its opposite.": {"channel_rules._formula": 1},
}
