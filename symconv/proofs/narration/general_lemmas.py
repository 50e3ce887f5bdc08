"""Gives the checker's own lemmas a statement."""

import sympy as sp

from symconv.proofs.algebra import ALGEBRA, HYPOTHESIS
from symconv.proofs.checker.lemmas import Lemma
from symconv.proofs.narration.telling import Telling
from symconv.proofs.steps import Section, Words, equation

SUBJECTS = {
    "conv": "a convolution",
    "max": "a maximum over a window",
    "mean": "a mean over a window",
    "sum": "a sum over a window",
    "pad": "padding or cropping",
    "spread": "inserting zeros",
    "pointwise": "a map of each pixel",
    "formula": "a formula",
    "pool": "a whole axis",
}


def stated(lemma: Lemma, telling: Telling) -> Section:
    steps = lemma.steps
    if lemma.kind == "pool":
        plain, moved = steps
        telling.explain("A pool runs over an axis of $n$ pixels, or an endless one.")
        words = implication(moved.conditions, equation(moved.equation.lhs, plain.equation.lhs))
        return Section(SUBJECTS["pool"], (*words, " Both equal one total:"), steps)
    telling.explain(
        "In a general lemma, a layer maps one channel $X$ to $Y$, with the kernel $K$ of size $k$, the stride $s$, the "
        "dilation $d$ and the padding $p$. Its input has the offset $t$, and its output $u$. Their subscripts count "
        "the axes."
    )
    given = tuple(condition for step in steps if step.rule in (HYPOTHESIS, ALGEBRA) for condition in step.conditions)
    return Section(
        SUBJECTS[lemma.kind], implication(given, equation(steps[0].equation.lhs, steps[-1].equation.rhs)), steps
    )


def implication(given: tuple[sp.Basic, ...], result: sp.Eq) -> Words:
    """The sentence "If ... and ..., then ..."."""
    return "If ", *[piece for condition in given for piece in (" and ", condition)][1:], ", then ", result, "."
