"""What the steps between attention's two products come to: a scale, functions, masks, a bias and a softmax."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from symconv.frontends.tensors.closed_forms import function_of
from symconv.frontends.tensors.scores import LESS_MAXIMA, SOFTMAX, ZERO_FOR_NAN
from symconv.frontends.tensors.values import Constant, Scores, ScoreStep
from symconv.graph import lowerings
from symconv.graph.attention import LOW, VAST
from symconv.graph.functions import Elementwise, Function, Slot


@dataclass
class Weighing:
    """The weights ``after(softmax(steps(scores * gains) + terms)) * factors``, where the softmax may be left out.

    ``fill`` is the highest number that was put in place of a score, and counts among the terms as if it were added.
    That is right only if it hides its key. Likewise a factor beside a softmax must be 1 wherever a key is visible.
    """

    gains: list[Constant] = field(default_factory=list)
    steps: list[Function] = field(default_factory=list)
    terms: list[Constant] = field(default_factory=list)
    factors: list[Constant] = field(default_factory=list)
    after: list[Function] = field(default_factory=list)
    fill: float = -math.inf
    has_softmax: bool = False
    zeroes_nan: bool = False
    _is_linear: bool = True
    _is_shifted: bool = False  # by a number for each query, which only a softmax undoes

    @staticmethod
    def of(scores: Scores) -> Weighing | None:
        """``None`` if the steps have no such form."""
        weighing = Weighing()
        if not all(map(weighing._takes, scores.history)):
            return None
        is_masked = bool(weighing.terms or weighing.factors)
        needs_softmax = bool(weighing.terms) or weighing._is_shifted
        return None if (needs_softmax and not weighing.has_softmax) or (is_masked and weighing.after) else weighing

    def _takes(self, step: ScoreStep) -> bool:
        name, operands = step
        if name == SOFTMAX:
            is_first, self.has_softmax = not self.has_softmax, True
            return is_first
        if name == ZERO_FOR_NAN:
            self.zeroes_nan = True
            return self.has_softmax and not self.after
        if name == LESS_MAXIMA:
            self._is_shifted = True
            return not self.has_softmax and not self.factors
        plain = tuple(x for x in operands if not isinstance(x, Constant))
        if len(plain) == len(operands):
            return self._takes_function(name, plain)
        match name, *operands:
            case ("add", Slot(), Constant() as term) | ("add", Constant() as term, Slot()):
                return self._adds(term)
            case "sub", Slot(), Constant() as term:
                return self._adds(function_of("neg", term))
            case ("mul", Slot(), Constant() as factor) | ("mul", Constant() as factor, Slot()):
                return self._multiplies(factor)
            case "div", Slot(), Constant() as divisor:
                return self._multiplies(function_of("reciprocal", divisor))
            case "where", Constant() as test, Slot(), int() | float() as fill:
                return self._fills(function_of("ne", test, 0), fill)
            case "where", Constant() as test, int() | float() as fill, Slot():
                return self._fills(function_of("eq", test, 0), fill)
        return False

    def _takes_function(self, name: str | Elementwise, operands: tuple[Slot | float, ...]) -> bool:
        function, scale = lowerings.pointwise(name, *operands).function, _scale(name, operands)
        if self.has_softmax:
            self.after.append(function)
            return True
        if not (self.terms or self.factors or self._is_shifted):
            self.steps.append(function)
            self._is_linear &= scale is not None
            return True
        floor = next((x for x in operands if not isinstance(x, Slot)), math.inf)
        if name == "maximum" and self.terms and floor <= VAST:
            self.fill = max(self.fill, floor)
            return True
        if scale is None or not 0 < scale < math.inf:
            return False
        self.steps.append(function)
        self.terms, self.fill = [function_of("mul", term, scale) for term in self.terms], self.fill * scale
        return True

    def _adds(self, term: Constant) -> bool:
        self.terms.append(term)
        return not self.has_softmax

    def _multiplies(self, factor: Constant) -> bool:
        is_bare = not (self.terms or self._is_shifted)
        if factor.shape[1:] == (1, 1) and is_bare and self._is_linear and not (self.factors or self.has_softmax):
            self.gains.append(factor)
            return True
        self.factors.append(factor)
        return is_bare or self.has_softmax

    def _fills(self, is_kept: Constant, fill: float) -> bool:
        if fill == 0:
            self.factors.append(is_kept)
            return self.has_softmax or not (self.terms or self._is_shifted)
        self.fill = max(self.fill, fill)
        return fill <= LOW and self._adds(function_of("where", is_kept, 0, fill))


def _scale(name: str | Elementwise, operands: tuple[Slot | float, ...]) -> float | None:
    """The number by which a function multiplies, if that is all it does."""
    match name, *operands:
        case ("mul", Slot(), int() | float() as number) | ("mul", int() | float() as number, Slot()):
            return number
        case "div", Slot(), int() | float() as number if number:
            return 1 / number
    return None
