"""Writes a derivation as the lines of a proof: for each feature map, how the two runs relate, and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.motions import Edge, OtherModel
from symconv.graph.primitives import Input, Pad, Position, Window
from symconv.graph.spans import complement
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.conclusion import travel
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.narration.general_lemmas import stated
from symconv.proofs.narration.kernels import comparison
from symconv.proofs.narration.notation import Between, Letters, Wrapped, entry, on_grid, together
from symconv.proofs.narration.own_lemmas import LemmaKey, OwnLemma, lemma_key, pointwise_lemma
from symconv.proofs.narration.passages import Passage, by_window, each_alone
from symconv.proofs.narration.telling import Telling, citing
from symconv.proofs.steps import Section, Step, Words, equation
from symconv.wording import plural

_LONG = 12  # passages, past which lines that say the same are joined
_MOST_LINES = 40  # that are shown of two models, one of which may repeat the other for every tile
_LONGEST_TABLE = 8  # entries that are shown of a channel map


def derivation_sections(derivation: Derivation, telling: Telling) -> Iterator[Section]:
    goal = derivation.goal
    lines = _Lines(derivation, telling)
    case = goal.relation.element.describe()
    if telling.first is not None and not telling.general:
        if goal.plain.input_layout.shape != telling.first.plain.input_layout.shape:
            case += f" at {shape_text(goal.plain.input_layout.shape)}"
        words = ("Each goes the same way, and was checked too. proof.general() has all their steps.",)
        yield Section("The other cases.", words, (lines.outcome(f"for {case}"),))
        return
    telling.first = telling.first or goal
    steps = lines.in_full()
    telling.findings = _findings(derivation, several=telling.count > 1)
    yield Section("Proof." if telling.count == 1 else f"Proof for {case}.", lines.opening(), steps)


def _findings(derivation: Derivation, *, several: bool) -> Words:
    goal = derivation.goal
    ending = "Each case ends on the output, which" if several else "The last line is about the output, which"
    if isinstance(goal.relation.motion, OtherModel):
        return (f"{ending} equals the other model's at every position. ",)
    if not goal.relation.follows:
        return (f"{ending} stays as it was. ",)
    if goal.edge is None or several:
        return (f"{ending} moves as the input does. ",)
    steps = [travel(goal, axis, along) for axis, along in enumerate(derivation.facts[-1].maps)]
    return f"{ending} moves by ", together(steps), " of its own pixels, as the claim asks. "


class _Line(NamedTuple):
    """What is shown of one passage: ``pattern`` is its equation for any feature map."""

    passage: Passage
    step: Step
    pattern: sp.Eq
    lemmas: tuple[int, ...]
    kernel: Step | None


class _Lines:
    """Writes the lines of one derivation."""

    def __init__(self, derivation: Derivation, telling: Telling) -> None:
        self._goal, self._telling = derivation.goal, telling
        self._passages = each_alone(derivation) if telling.general else by_window(derivation)
        self._is_of_two_models = isinstance(self._goal.relation.motion, OtherModel)
        is_abridged = self._is_of_two_models and not telling.general
        self._left_out = max(len(self._passages) - _MOST_LINES, 0) if is_abridged else 0
        del self._passages[_MOST_LINES - 1 : _MOST_LINES - 1 + self._left_out]
        self._is_long = not telling.general and len(self._passages) > _LONG
        self._letters = Letters(self._goal.plain.ndim, _users_symbols(derivation))
        shown = sorted({number for passage in self._passages for number in passage.last.hint[:2]})
        self._numbers = {node: number for number, node in enumerate(shown)}
        self._by_key: defaultdict[LemmaKey | None, list[Passage]] = defaultdict(list)
        self._own_lemmas: dict[LemmaKey, tuple[OwnLemma, Section | None]] = {}

    def opening(self) -> Words:
        words: tuple[str, ...] = (self._goal.rewriting,) if self._goal.rewriting else ()
        if self._is_long and any(own.turns_taps and own.conditions() for own, _ in self._own_lemmas.values()):
            words += ("Every kernel was compared with its turned copy; the first for each lemma is shown.",)
        if self._left_out:
            words += (f"{self._left_out:,} lines before the last go the same way; proof.general() has them.",)
        return (" ".join(words),) if words else ()

    def in_full(self) -> tuple[Step, ...]:
        self._explain()
        for passage in self._passages:
            self._by_key[None if self._telling.general else lemma_key(passage)].append(passage)
        lines = [self._line(passage) for passage in self._passages]
        runs = groupby(lines, lambda line: self._sameness(line, lines))
        return tuple(step for _, run in runs for step in self._steps(list(run)))

    def outcome(self, rule: str) -> Step:
        passage = self._passages[-1]
        statement, _, conditions = self._fact(passage)
        origin = passage.last.moved.origin
        return Step(rule, statement, conditions, str(origin) if origin.name else "")

    def _explain(self) -> None:
        explain, letters, goal = self._telling.explain, self._letters, self._goal
        explain("$X_0$ is the input, and $X_1$, ... are the feature maps that the model makes of it, in order.")
        if self._is_of_two_models:
            explain("A prime marks the maps of the model, and the others are those of the other model.")
            explain("A line is about the positions that both maps have.")
        else:
            explain("A prime marks the run on the moved input.")
        explain(together(letters.position), " is a position.")
        if any(passage.last.moved.channels > 1 for passage in self._passages):
            explain(letters.channel, " is a channel.")
        if goal.relation.region.interior and not goal.plain.infinite:
            explain("A line is about the positions that read no padding in either run.")
        elif goal.edge is Edge.SCENE and not goal.plain.infinite:
            explain("A line is about the positions that both runs have.")
        elif goal.edge is Edge.BLANK:
            explain("The image is 0 around its content, which stays in the frame.")

    def _sameness(self, line: _Line, lines: list[_Line]) -> object:
        """Equal for lines that may be joined: those of a long proof that say the same of successive maps."""
        hint = line.passage.last.hint
        stands_alone = (
            self._is_of_two_models or line.kernel or line is lines[0] or line is lines[-1] or hint.moved != hint.plain
        )
        return (line.pattern, line.step.conditions) if self._is_long and not stands_alone else id(line)

    def _steps(self, run: list[_Line]) -> Iterator[Step]:
        first = run[0]
        numbers = [self._numbers[line.passage.last.hint.moved] for line in run]
        if len(run) == 1 or numbers != list(range(numbers[0], numbers[-1] + 1)):
            yield from (step for line in run for step in (line.kernel, line.step) if step)
            return
        origins = [line.passage.last.moved.origin for line in run]
        named = [origin.name for origin in origins if origin.name] or [origins[0].kind]
        names = list(dict.fromkeys([named[0], named[-1]]))
        rule = citing([number for line in run for number in line.lemmas]) or first.step.rule
        maps = Between(self._letters.map_number, sp.Tuple(numbers[0], numbers[-1]))
        layer = " to ".join(names)
        if layer[0].isdigit():
            layer = f"{plural('layer', len(names))} {layer}"
        yield replace(
            first.step, rule=rule, equation=first.pattern, conditions=(maps, *first.step.conditions), layer=layer
        )

    def _line(self, passage: Passage) -> _Line:
        lemmas, kernel = self._lemmas(passage)
        statement, pattern, conditions = self._fact(passage)
        op = passage.last.moved.op
        rule = citing(lemmas) or {
            Input: "the same input" if self._is_of_two_models else "the moved input",
            Position: "equal constants",
        }.get(type(op), "")
        if self._is_of_two_models and passage.last.hint.alone is not None:
            rule = f"{'the other' if passage.last.hint.alone else 'this'} model only crops, pads or joins"
        elif self._pads_alike(passage):
            rule = f"{rule}, and both runs pad alike" if rule else "both runs pad alike"
        node = passage.last.plain if self._is_of_two_models and passage.last.hint.alone else passage.last.moved
        layer = "" if isinstance(node.op, Input) else str(node.origin)
        return _Line(
            passage, Step(rule or "the same reads in both runs", statement, conditions, layer), pattern, lemmas, kernel
        )

    def _pads_alike(self, passage: Passage) -> bool:
        """Whether the line rests on the two runs having the same padding."""
        if self._goal.plain.infinite or self._goal.relation.region.interior:
            return False
        pads = [op for step in passage.steps if isinstance(op := step.moved.op, Pad)]
        adds = any(sp.sympify(amount).is_positive for op in pads for amount in (*op.before, *op.after))
        return adds and all(along.is_clean for along in passage.fact.maps)

    def _lemmas(self, passage: Passage) -> tuple[tuple[int, ...], Step | None]:
        """The numbers of the lemmas that a passage rests on, and the comparison of kernels that is shown for it."""
        telling = self._telling
        if not telling.general and (key := lemma_key(passage)) is not None:
            if is_first := key not in self._own_lemmas:
                own = OwnLemma(key, self._by_key[key], self._letters)
                self._own_lemmas[key] = own, own.section(telling)
            own, section = self._own_lemmas[key]
            if section is not None:
                is_shown = own.turns_taps and own.conditions() and (is_first or not self._is_long)
                return (telling.cite(section),), comparison(passage, own.conditions()[0], telling) if is_shown else None
        sections = (
            pointwise_lemma(telling) if lemma.kind == "pointwise" and not telling.general else stated(lemma, telling)
            for step in passage.steps
            for lemma in step.lemmas
        )
        return tuple(map(telling.cite, sections)), None

    def _fact(self, passage: Passage) -> tuple[sp.Eq, sp.Eq, tuple[sp.Basic, ...]]:
        """A passage's fact as an equality between pixels; the same for any feature map; and where it holds."""
        step, fact, letters = passage.last, passage.fact, self._letters
        partners = []
        for index, along in zip(letters.position, fact.maps, strict=True):
            partner = sp.S.Zero if along.offset is None else along.sign * index + sp.sympify(along.offset)
            partners.append(partner if along.modulus is None else Wrapped(partner, along.modulus))
        own = on_grid(letters.position, step.moved.grid)
        other = on_grid(self._goal.turning.placed(partners), step.plain.grid)
        names, tables = self._tables(fact.channels)
        c, k = letters.channel, letters.input_channel

        def statement(moved: object, plain: object) -> sp.Eq:
            if isinstance(fact.channels, Mixing):
                term = entry(names[0], [c, k]) * entry(f"X_{plain}", [k, *other])
                return equation(entry(f"X'_{moved}", [c, *own]), sp.Sum(term, (k, 0, step.plain.channels - 1)))
            source, *sign = [entry(name, [c]) for name in names] or [c]
            has_channel = bool(names) or step.moved.channels > 1 or not own or not other
            right = sp.Mul(*sign, entry(f"X_{plain}", [source, *other] if has_channel else other))
            return equation(entry(f"X'_{moved}", [c, *own] if has_channel else own), right)

        numbered = statement(self._numbers[step.hint.moved], self._numbers[step.hint.plain])
        return numbered, statement(letters.map_number, letters.map_number), (*self._ranges(passage, partners), *tables)

    def _ranges(self, passage: Passage, partners: Sequence[sp.Expr]) -> Iterator[Between]:
        for axis, along in enumerate(passage.fact.maps):
            indices = self._letters.position[axis], partners[axis]
            for index, side, spans in zip(indices, passage.last.sides(axis), along.unknown, strict=True):
                if spans and side is not None:
                    yield Between(index, *(sp.Tuple(start, stop - 1) for start, stop in complement(spans, side)))

    def _tables(self, channels: ChannelMap) -> tuple[list[str], list[sp.Eq]]:
        """The names of the tables that make up a channel map, and the entries of those that are new."""
        telling = self._telling
        tables: dict[str, np.ndarray] = {}
        if isinstance(channels, Mixing):
            tables["M"] = channels.matrix
            telling.explain("$M_1$, ... are matrices that mix the channels.")
        elif channels is not None:
            tables["pi"] = channels.source
            telling.explain("$pi_1$, ... list for each channel the one whose place it takes.")
            if not is_unsigned(channels):
                tables["sigma"] = channels.signs
                telling.explain("$sigma_1$, ... list their signs.")
        names, definitions = [], []
        for letter, table in tables.items():
            entries = table.tolist()
            name, is_new = telling.table(letter, str(entries))
            if not telling.general and len(entries) > _LONGEST_TABLE:
                entries = [*entries[:_LONGEST_TABLE], sp.Symbol("...")]
            names.append(name)
            definitions += [equation(sp.Symbol(name), sp.Tuple(*entries))] if is_new else []
        return names, definitions


def _users_symbols(derivation: Derivation) -> set[str]:
    """The names of the symbols in the claim's offsets and in the model."""
    values = [*derivation.goal.shifts, *derivation.goal.plain.input.sides]
    for node in derivation.goal.plain.nodes:
        if isinstance(op := node.op, Window):
            values += [*op.size, *op.stride, *op.dilation]
    found = sp.Tuple(*(value for value in values if not isinstance(value, int | None))).free_symbols
    return {*map(str, found), *(unknown.name for unknown in derivation.goal.plain.unknowns)}
