"""Mutants that no test can catch, each under its reason."""

EQUIVALENT = {
    "A shortcut: the longer way gives the same answer.": [
        "algebra.follows_by_algebra: left == right => False",
        "axis_rules._resample: moved is plain and sign > 0 or _entries(moved, sign, sides[0]) == "
        "_entries(plain, 1, sides[1]) => _entries(moved, sign, sides[0]) == _entries(plain, 1, sides[1])",
        "channel_rules._combine: moved is plain and (not any(maps)) and site.in_place => False",
        "channel_rules._convolution: Mixing in (type(before), type(setting.output_channels)) and math.prod(shape) <= "
        "_MOST_EXACT_WEIGHTS => math.prod(shape) <= _MOST_EXACT_WEIGHTS",
        "facts.Setting.signed: signs == self.turning.signs => False",
        "rules._corresponds: moved is not plain and (signature(moved.op), moved.channels) != (signature(plain.op), "
        "plain.channels) => (signature(moved.op), moved.channels) != (signature(plain.op), plain.channels)",
        "rules.infer: site.inputs[1:] => True",
        "wholes.congruent: a == b or (is_whole(quotient(a - b, modulus)) if modulus else quotient(a - b, 1) == 0) => "
        "is_whole(quotient(a - b, modulus)) if modulus else quotient(a - b, 1) == 0",
    ],
    "It spares SymPy work that could only find more zeros, each of them real.": [
        "background._mapped: op.symbolic is None or op.parameters or (not any(inputs)) or (math.prod(map(len, options))"
        " > _MOST_LEVELS) => op.symbolic is None or op.parameters or math.prod(map(len, options)) > _MOST_LEVELS",
    ],
    "Without it, a TypeError leaves the background unknown just the same.": [
        "background._levels: isinstance(op, Pad) and inputs[0] and (op.mode == 'constant') and (not infinite) => "
        "isinstance(op, Pad) and op.mode == 'constant' and (not infinite)",
        "background._mapped: op.symbolic is None or op.parameters or (not any(inputs)) or (math.prod(map(len, options))"
        " > _MOST_LEVELS) => op.parameters or not any(inputs) or math.prod(map(len, options)) > _MOST_LEVELS",
    ],
    "Either of a term and its negative may stand for both.": [
        "terms.Term.unsigned: min(self._coefficients.items(), default=((), 0))[1] < 0 => "
        "min(self._coefficients.items(), default=((), 0))[1] >= 0",
        "terms.Term.unsigned: min(self._coefficients.items(), default=((), 0)) => "
        "max(self._coefficients.items(), default=((), 0))",
    ],
    "The symbol stands for every whole number, and so does its opposite.": [
        "channel_rules._formula: offset + (track.modulus or 0) * free => offset - (track.modulus or 0) * free",
    ],
}
