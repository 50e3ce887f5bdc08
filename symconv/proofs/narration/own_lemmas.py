"""The lemma of a window, derived anew with the model's own sizes, strides, padding and offsets."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import sympy as sp

from symconv.graph.formulas import Maximum, pixel_formula, reads
from symconv.graph.nodes import Node
from symconv.graph.primitives import Pad, Spread, Stencil, Window
from symconv.proofs.algebra import HYPOTHESIS, ORDER
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.lemmas import Chain, DoesNotFollow, Local, Turning, kind_of
from symconv.proofs.narration.general_lemmas import SUBJECTS, implication
from symconv.proofs.narration.notation import Letters, entry, on_grid, together, with_letters
from symconv.proofs.narration.passages import Passage
from symconv.proofs.narration.telling import Telling
from symconv.proofs.steps import Section, Words, equation

Indices = Sequence[sp.Expr]
_OUTPUT_ORDER, _OUTPUT_SIGN = sp.IndexedBase("rho"), sp.IndexedBase("tau")


class Shuffle(Enum):
    """What has happened to some channels."""

    NOTHING = auto()
    REORDERED = auto()
    SIGNED = auto()  # and maybe reordered

    @classmethod
    def of(cls, channels: ChannelMap) -> "Shuffle":
        return cls.NOTHING if channels is None else cls.REORDERED if is_unsigned(channels) else cls.SIGNED


class Filters(NamedTuple):
    """What the lemma of a convolution needs to know of its weights.

    ``shuffles`` are those of its input and its output, or ``None`` if it treats each channel alone.
    """

    shuffles: tuple[Shuffle, Shuffle] | None
    has_bias: bool
    is_one_layer: bool  # in both runs, unlike two branches that change places


class LemmaKey(NamedTuple):
    """All that passages must share to share a lemma."""

    reads: tuple[object, ...]
    grid: tuple[bool, ...]
    turning: Turning
    filters: Filters | None


def lemma_key(passage: Passage) -> LemmaKey | None:
    """``None`` for a passage that has only general lemmas."""
    if not passage.is_local:
        return None
    op, maps, filters = passage.last.moved.op, (passage.input_channels, passage.fact.channels), None
    if isinstance(op, Window) and op.weights is not None:
        if Mixing in map(type, maps):
            return None
        is_alone = not any(maps) and op.groups == passage.last.moved.channels == passage.last.moved.inputs[0].channels
        shuffles = None if is_alone else (Shuffle.of(maps[0]), Shuffle.of(maps[1]))
        filters = Filters(shuffles, op.bias is not None, passage.last.hint.moved == passage.last.hint.plain)
    elif isinstance(op, Window) and isinstance(op.op, Stencil) and not all(map(is_unsigned, maps)):
        return None
    settings = tuple(_reads_of(op) for ops in _operations(passage) for op in ops)
    return LemmaKey(settings, passage.last.moved.grid, passage.turning, filters)


def _operations(passage: Passage) -> tuple[list[Local], ...]:
    """Those of the moved run and of the plain one."""
    runs = ([step.moved.op for step in passage.steps], [step.plain.op for step in passage.steps])
    return tuple([op for op in ops if isinstance(op, Pad | Spread | Window)] for ops in runs)


def _reads_of(op: Local) -> tuple[object, ...]:
    if isinstance(op, Window):
        return op.op, sp.Tuple(*op.size, *op.stride, *op.dilation)
    return type(op), sp.Tuple(*(op.before if isinstance(op, Pad) else op.factor))


class OwnLemma:
    """The lemma for ``passages`` of one key. An offset or a number of channels on which they differ is a letter."""

    def __init__(self, key: LemmaKey, passages: Sequence[Passage], letters: Letters) -> None:
        self._letters, self._turning, self._filters = letters, key.turning, key.filters
        self._step, (self._moved, self._plain) = passages[0].last, _operations(passages[0])
        self._offsets = [
            _shared([passage.fact.maps[axis].offset for passage in passages], letter)
            for axis, letter in enumerate(letters.offsets)
        ]
        self._count = _shared([passage.last.moved.inputs[0].channels for passage in passages], letters.channel_count)
        self._is_grouped = any(isinstance(op := x.last.moved.op, Window) and op.groups > 1 for x in passages)
        shuffles = self._filters and self._filters.shuffles
        self._has_channels, (self._before, self._after) = bool(shuffles), shuffles or (Shuffle.NOTHING,) * 2
        last = self._moved[-1]
        sizes = last.size if isinstance(last, Window) else (1,) * len(self._offsets)
        self._taps = tuple(tap if size != 1 else sp.S.Zero for tap, size in zip(letters.taps, sizes, strict=True))
        self._ends = [size - 1 if sign < 0 else 0 for size, sign in zip(sizes, self._turning.signs, strict=True)]
        self.turns_taps = any(tap != 0 and self._turning.turns(axis) for axis, tap in enumerate(self._taps))

    def section(self, telling: Telling) -> Section | None:
        """``None`` if SymPy cannot follow it with these numbers, as may happen for a user's formula."""
        try:
            chain, given, result = self._derived()
        except DoesNotFollow:
            return None
        self._explain(telling)
        return Section(self._subject(), (*implication(given, result), *self._remarks()), chain)

    def _derived(self) -> tuple[tuple, tuple[sp.Eq, ...], sp.Eq]:
        letters, turning, last = self._letters, self._turning, self._moved[-1]
        c, k, position, taps = letters.channel, letters.input_channel, letters.position, self._taps
        moved_node, plain_node = self._step.moved, self._step.plain
        shown = self._pixel("X", plain_node, self._plain_input(k), turning.partner(position, self._input_offsets()))
        given = (equation(self._pixel("X'", moved_node, k, position), self._input_sign(k) * shown), *self.conditions())
        start = self._pixel("Y'", moved_node, c, position)
        chain = Chain(start, self._definition(self._moved, moved_node, "'", c, position, taps))
        chain.rewrite(HYPOTHESIS, *given)
        if self._before is not Shuffle.NOTHING:
            chain.reorder(k)
        new_taps = turning.placed(taps)
        if self.turns_taps and not isinstance(last.op if isinstance(last, Window) else None, Stencil):
            new_taps = tuple(new if old != 0 else old for old, new in zip(new_taps, letters.new_taps, strict=True))
            olds = (sign * new_taps[axis] + end for axis, sign, end in zip(*turning, self._ends, strict=True))
            change = {tap: old for tap, old in zip(taps, olds, strict=True) if tap != 0}
            chain.reindex(change, self._ranges(self._plain[-1], new_taps))
        partner, plain_last = turning.partner(position, self._offsets), self._plain[-1]
        # Brackets show that a stride of s takes the offset u of the output to s * u.
        strides = plain_last.stride if isinstance(plain_last, Window) and plain_last.op != self._stencil() else None
        bracketed = [
            sp.UnevaluatedExpr(q) if isinstance(q, sp.Add) and strides and strides[axis] != 1 else q
            for axis, q in enumerate(partner)
        ]
        channel, sign = self._plain_output(c), self._output_sign(c)
        end = sign * self._pixel("Y", plain_node, channel, partner)
        definition = self._definition(self._plain, plain_node, "", channel, bracketed, new_taps, sign)
        return chain.close(definition, end), given, equation(start, end)

    def conditions(self) -> list[sp.Eq]:
        """What it asks of the weights: of the kernel first."""
        if self._filters is None:
            return []
        c, k, taps = self._letters.channel, self._letters.input_channel, self._taps
        channel, sign = self._plain_output(c), self._output_sign(c)
        turned = self._kernel("", channel, self._plain_input(k), self._turning.partner(taps, self._ends), self._plain)
        pairs = [(self._kernel("'", c, k, taps, self._moved), sign * turned / self._input_sign(k))]
        if self._filters.has_bias:
            pairs.append((self._bias("'", c), sign * self._bias("", channel)))
        return [equation(left, right) for left, right in pairs if left != right]

    def _stencil(self) -> Stencil | None:
        last = self._plain[-1]
        return last.op if isinstance(last, Window) and isinstance(last.op, Stencil) else None

    def _input_offsets(self) -> list[sp.Expr]:
        """Those at which the moved run's first tap reads what its partner reads in the plain run."""
        origin, turning = [0] * len(self._offsets), self._turning
        moved = _read(self._moved, origin, origin)
        plain = _read(self._plain, turning.partner(origin, self._offsets), turning.partner(origin, self._ends))
        return [sp.expand(plain[axis] - sign * own) for axis, sign, own in zip(*turning, moved, strict=True)]

    def _definition(
        self,
        ops: list[Local],
        node: Node,
        prime: str,
        channel: sp.Expr,
        position: Indices,
        taps: Indices,
        sign: sp.Expr = sp.S.One,
    ) -> sp.Expr:
        """``sign`` times one output pixel of the run that ``prime`` marks."""
        *before, last = ops
        k = self._letters.input_channel if self._count != 1 else sp.S.Zero

        def image(at: Indices) -> sp.Expr:
            return self._pixel(f"X{prime}", node, k, _read(before, at, ()))

        if not isinstance(last, Window) or isinstance(last.op, Stencil):
            return pixel_formula(last, image, position)
        term, ranges = image(reads(last, position, taps)), self._ranges(last, taps)
        if self._filters is not None:
            term *= sign * self._kernel(prime, channel, k, taps, ops)
        total: Callable[..., sp.Expr] = Maximum if last.op == "max" else sp.Sum
        value = total(term, *ranges) if ranges else term
        if self._filters is not None and self._filters.has_bias:
            return value + sign * self._bias(prime, channel)
        return value / sp.Mul(*last.size) if last.op == "mean" else value

    def _ranges(self, op: Local, taps: Indices) -> list[tuple[sp.Expr, ...]]:
        assert isinstance(op, Window)
        ranges = [(tap, 0, size - 1) for tap, size in zip(taps, op.size, strict=True) if tap != 0]
        return [*ranges, (self._letters.input_channel, 0, self._count - 1)] if self._sums_channels else ranges

    @property
    def _sums_channels(self) -> bool:
        return self._has_channels and self._count != 1

    def _of_input(self, channel: sp.Expr) -> list[sp.Expr]:
        """The index of an input channel, if the lemma shows one."""
        return [channel] if self._sums_channels else []

    def _of_output(self, channel: sp.Expr) -> list[sp.Expr]:
        return [channel] if self._has_channels else []

    def _pixel(self, name: str, node: Node, channel: sp.Expr, position: Indices) -> sp.Expr:
        shown = self._of_input(channel) if name.startswith("X") else self._of_output(channel)
        return entry(name, shown + on_grid(position, node.grid))

    def _kernel(self, prime: str, channel: sp.Expr, read: sp.Expr, taps: Indices, ops: list[Local]) -> sp.Expr:
        last = ops[-1]
        assert isinstance(last, Window)
        indices = self._of_output(channel) + self._of_input(read)
        return entry(self._weight_name("K", prime), indices + on_grid(taps, [size != 1 for size in last.size]))

    def _bias(self, prime: str, channel: sp.Expr) -> sp.Expr:
        return entry(self._weight_name("B", prime), self._of_output(channel))

    def _weight_name(self, letter: str, prime: str) -> str:
        return letter if self._filters is None or self._filters.is_one_layer else letter + prime

    def _plain_input(self, channel: sp.Expr) -> sp.Expr:
        return channel if self._before is Shuffle.NOTHING else ORDER[channel]

    def _plain_output(self, channel: sp.Expr) -> sp.Expr:
        return channel if self._after is Shuffle.NOTHING else _OUTPUT_ORDER[channel]

    def _input_sign(self, channel: sp.Expr) -> sp.Expr:
        return entry("sigma", self._of_input(channel)) if self._before is Shuffle.SIGNED else sp.S.One

    def _output_sign(self, channel: sp.Expr) -> sp.Expr:
        return _OUTPUT_SIGN[channel] if self._after is Shuffle.SIGNED else sp.S.One

    def _subject(self) -> str:
        last = self._moved[-1]
        words = SUBJECTS["formula" if self._stencil() else kind_of(last)]
        if isinstance(last, Window):
            words += f" of size {_sizes_text(last.size)}"
            for name, values in (("stride", last.stride), ("dilation", last.dilation)):
                if any(value != 1 for value in values):
                    words += f", {name} {_sizes_text(values if len(set(values)) > 1 else values[:1])}"
            if any(isinstance(op, Spread) for op in self._moved):
                words += ", after inserting zeros"
        return words

    def _remarks(self) -> Words:
        if isinstance(self._moved[-1], Window) and not self._has_channels and self._step.moved.channels > 1:
            return (" It treats each channel alone.",)
        if self._is_grouped and self._sums_channels:
            return with_letters(" $K$ is 0 between channels of different groups.")
        return ()

    def _explain(self, telling: Telling) -> None:
        letters, explain = self._letters, telling.explain
        explain("In a lemma, a layer maps $X$ to $Y$.")
        if any(isinstance(op, Pad) for op in self._moved) and not self._step.goal.plain.infinite:
            explain("Beyond its edge, $X$ holds the layer's padding.")
        if any(isinstance(op, Spread) for op in self._moved):
            explain("Between its pixels, $X$ is 0.")
        if self._filters is not None:
            explain("$K$ is a kernel.")
            if self._filters.has_bias:
                explain("$B$ is a bias.")
            if not self._filters.is_one_layer:
                explain("$K'$ is the kernel of the branch which takes a layer's place in the moved run.")
        if any(tap != 0 for tap in self._taps) and not self._stencil():
            explain(together(letters.taps), " is a tap of a window.")
        if self._sums_channels:
            explain(letters.input_channel, " counts the channels that a layer reads.")
            if self._count == letters.channel_count:
                explain(self._count, " is the number of channels that a layer reads.")
        for offset in (letter for letter in letters.offsets if letter in self._offsets):
            explain(offset, " is any whole offset.")
        if {self._before, self._after} != {Shuffle.NOTHING}:
            explain("$pi$ and $rho$ reorder the channels of $X$ and $Y$.")
        if Shuffle.SIGNED in (self._before, self._after):
            explain("$sigma$ and $tau$ give each channel of $X$ and $Y$ a sign, 1 or -1.")


def pointwise_lemma(telling: Telling) -> Section:
    p, q, f = sp.Symbol("p"), sp.Symbol("q"), sp.Function("h")
    given = equation(entry("X'", [p]), entry("X", [q]))
    chain = Chain(entry("Y'", [p]), f(given.lhs))
    chain.rewrite(HYPOTHESIS, given)
    steps = chain.close(chain.end, entry("Y", [q]))
    telling.explain("In a lemma, a layer maps $X$ to $Y$.")
    words = implication((given,), equation(entry("Y'", [p]), entry("Y", [q])))
    opening = with_letters("Let a layer apply one function $h$ to all that its inputs hold at a position. ")
    return Section(SUBJECTS["pointwise"], (*opening, *words), steps)


def _sizes_text(sizes: Sequence[object]) -> str:
    return ("x" if all(isinstance(size, int) for size in sizes) else " by ").join(map(str, sizes))


def _shared(values: Sequence[object], letter: sp.Symbol) -> sp.Expr:
    """The one value that they all have, or else the letter."""
    found = {letter if value is None else sp.sympify(value) for value in values}
    return found.pop() if len(found) == 1 else letter


def _read(ops: Sequence[Local], position: Indices, taps: Indices) -> Indices:
    """Where the first of ``ops`` reads, for a tap of the last."""
    for op in reversed(ops):
        position, taps = reads(op, position, taps), ()
    return position
