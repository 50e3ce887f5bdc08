"""Breaks running text into lines, with or without formulas in it."""

import re
import textwrap
from itertools import groupby

import sympy as sp

from symconv.proofs.steps import Words, as_text

WIDTH = 100


def labelled(label: str, text: str, margin: int) -> str:
    """A paragraph that is indented by ``margin``, with its ``label`` in that room."""
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=label.ljust(margin),
        subsequent_indent=" " * margin,
        break_long_words=False,
        break_on_hyphens=False,
    )


def lines_of(words: Words, width: int) -> list[Words]:
    """Lines of about ``width`` characters. They break at spaces, but never within a formula."""
    pieces = [part for piece in words for part in (re.split(r"(\s+)", piece) if isinstance(piece, str) else [piece])]
    lines: list[list[str | sp.Basic]] = []
    room = 0
    for is_space, run in groupby((piece for piece in pieces if piece != ""), _is_space):
        if not is_space:
            word = list(run)
            length = sum(len(as_text(piece)) for piece in word)
            if length >= room:
                lines.append(word)
                room = width - length
            else:
                lines[-1] += [" ", *word]
                room -= length + 1
    return [_merged(line) for line in lines]


def _is_space(piece: str | sp.Basic) -> bool:
    return isinstance(piece, str) and piece.isspace()


def _merged(pieces: list[str | sp.Basic]) -> Words:
    runs = groupby(pieces, lambda piece: isinstance(piece, str))
    return tuple(piece for is_text, run in runs for piece in (["".join(map(str, run))] if is_text else run))
