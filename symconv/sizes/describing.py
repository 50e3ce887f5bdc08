"""Sets of sizes in words, and as plain data."""

import itertools
from collections.abc import Iterator, Sequence

from symconv import limits
from symconv.sizes.lengths import ALL, NONE, Lengths, Piece
from symconv.sizes.polynomials import Polynomial, Variable
from symconv.sizes.regions import SizeRegion

_MOST_LISTED = 8


def rule_of(lengths: Lengths) -> Lengths:
    """The periodic set that it follows for the longest."""
    stops = [*(piece.start for piece in lengths.pieces[1:]), max(limits.SIDE, lengths.pieces[-1].start + 1)]
    spans = {
        piece: stop - piece.start for piece, stop in zip(lengths.pieces, stops, strict=True) if ALL in piece.pattern
    }
    piece = max(spans, key=spans.__getitem__, default=Piece(1, NONE))
    return Lengths([Piece(1, piece.bits(1, len(piece.pattern)))])


def _remainders(piece: Piece) -> list[int]:
    return [number for number, bit in enumerate(piece.bits(0, len(piece.pattern))) if bit]


def _listed(words: Iterator[object]) -> str:
    shown = list(map(str, itertools.islice(words, _MOST_LISTED + 1)))
    return ", ".join([*shown[:-1], "..."] if len(shown) > _MOST_LISTED else shown)


def _runs(lengths: Lengths) -> Iterator[str]:
    """The members of a finite set, with "to" between the ends of a long run."""
    start, others = lengths.first(), ~lengths
    while start is not None:
        stop = others.first(start) or start + 1
        yield from [f"{start} to {stop - 1}"] if stop - start > 3 else map(str, range(start, stop))
        start = lengths.first(stop)


def lengths_text(name: str, lengths: Lengths) -> str:
    """Such as "n = 1 (mod 32), n >= 33". What lies past the longest possible side goes unsaid."""
    possible = Lengths.between(1, limits.SIDE)
    rule, lengths = rule_of(lengths & possible), lengths & possible
    if not lengths:
        return f"no {name}"
    if len(list(itertools.islice(lengths, 5))) < 5:
        return f"{name} = {_listed(iter(lengths))}"
    least, most = (lengths & rule).first() or 1, (lengths & rule).last() or 1
    (piece,), words = rule.pieces, []
    if (modulus := len(piece.pattern)) > 1:
        (others,) = (~rule).pieces
        sign, shown = ("!=", others) if piece.pattern.count(ALL) > max(_MOST_LISTED, modulus // 2) else ("=", piece)
        words.append(f"{name} {sign} {_listed(iter(_remainders(shown)))} (mod {modulus})")
    starts_late, ends = least != rule.first(), most != rule.last(limits.SIDE)
    if ends:
        words.append(f"{least} <= {name} <= {most}" if starts_late else f"{name} <= {most}")
    elif starts_late:
        words.append(f"{name} >= {least}")
    if missing := (rule & Lengths.between(least, most)) - lengths:
        words.append(f"{name} != {_listed(_runs(missing))}")
    extra = lengths - rule
    return (", ".join(words) or f"every {name}") + (f", and also {name} = {_listed(_runs(extra))}" if extra else "")


def _tie_texts(region: SizeRegion) -> list[str]:
    texts = set()
    for tie in region.ties:
        left = Polynomial({monomial: factor for monomial, factor in tie.terms.items() if monomial and factor > 0})
        if -tie in region.ties:
            texts.add(" = ".join(sorted(map(repr, (left, left - tie)), reverse=True)))
        elif not any((excess := tie - other).is_constant and excess.constant > 0 for other in region.ties):
            texts.add(
                f"{left} > {left - tie - 1}"
                if tie.constant < 0
                else f"{left - tie + tie.constant} <= {left + tie.constant}"
            )
    return sorted(texts)


def region_text(variables: Sequence[Variable], region: SizeRegion) -> str:
    each = (lengths_text(variable.name, lengths) for variable, lengths in zip(variables, region.lengths, strict=True))
    return " and ".join([*each, *_tie_texts(region)])


def region_data(variables: Sequence[Variable], region: SizeRegion) -> dict[str, object]:
    def runs(lengths: Lengths) -> list[dict[str, object]]:
        ends = [*(piece.start - 1 for piece in lengths.pieces[1:]), None]
        return [
            {"least": piece.start, "most": end, "modulus": len(piece.pattern), "remainders": _remainders(piece)}
            for piece, end in zip(lengths.pieces, ends, strict=True)
            if ALL in piece.pattern
        ]

    values = {variable.name: runs(lengths) for variable, lengths in zip(variables, region.lengths, strict=True)}
    return {"values": values, "conditions": _tie_texts(region)}
