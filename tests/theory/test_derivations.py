"""The theorems verify, say what the layers compute, and reject what is altered."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import theorems
from symconv.proofs.steps import Step, equation
from symconv.theory.derivations import SUBSTITUTION, unfolded, volume_factor

FORMS = ["continuous", "discrete", "multichannel"]
GENERAL = [theorems.commutativity, theorems.shift_equivariance, theorems.kernel_flip]
SAMPLES = [
    (theorems.commutativity, (1,)),
    (theorems.shift_equivariance, (2,)),
    (theorems.shift_equivariance, (1, "multichannel")),
    (theorems.kernel_flip, (1, "discrete")),
    (theorems.turn_in_the_plane, ()),
    (theorems.turn_on_the_grid, ()),
    (theorems.kernel_symmetry, (sc.Flip(),)),
]
X, Y, T = sp.symbols("x y t", real=True)
F = sp.Function("f")
LINE = (-sp.oo, sp.oo)


@pytest.mark.parametrize("theorem", GENERAL)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_every_form_in_every_dimension(theorem, form, ndim):
    result = theorem(ndim, form)
    assert result.verify()
    assert (r"\int" if form == "continuous" else r"\sum") in result._repr_latex_()


@pytest.mark.parametrize("angle", [sp.Symbol("phi", real=True), sp.pi / 3, sp.pi / 5, sp.pi / 7, 0, 0.3, -2])
def test_any_angle(angle):
    assert theorems.turn_in_the_plane(angle).verify()


@pytest.mark.parametrize("element", [*sc.D4.elements(), sc.O.elements()[4], sc.Oh.elements()[-1]], ids=repr)
def test_turns_on_the_grid_go_the_way_that_arrays_turn(element):
    assert theorems.kernel_symmetry(element).verify()
    turned = theorems.turn_on_the_grid(element).definitions[0]
    image = np.arange(3**element.rank).reshape((3,) * element.rank)
    for place in np.ndindex(image.shape):
        read = turned.rhs.xreplace(dict(zip(turned.lhs.indices, np.subtract(place, 1).tolist(), strict=True)))
        assert element.on(None)(image)[place] == image[tuple(int(index) + 1 for index in read.indices)]


def test_the_multichannel_form_is_what_a_grouped_layer_computes():
    rng = np.random.default_rng(0)
    image, kernel = (rng.integers(-5, 5, s) + 1j * rng.integers(-5, 5, s) for s in [(4, 5, 5), (6, 2, 2, 2)])
    output = sc.Conv(weights=kernel, groups=2, flip=True, padding="full")(image)
    total = theorems.commutativity(2, "multichannel").statement.rhs
    numbers = {"C": 2, "M": 3, "o": 4, "i1": 2, "i2": 3}
    total = sp.Sum(total.function, *((index, 0, 1) for index in total.variables))
    terms = total.subs({s: numbers[s.name] for s in total.atoms(sp.Symbol) if s.name in numbers}).doit()
    arrays = {"I": image, "K": kernel}
    values = {v: arrays[v.base.name][tuple(map(int, v.indices))] for v in terms.atoms(sp.Indexed)}
    assert complex(terms.xreplace(values)) == output[4, 2, 3]


def alterations(theorem):
    steps = theorem.steps
    yield replace(theorem, statement=equation(theorem.statement.lhs, 2 * theorem.statement.rhs))
    for number, step in enumerate(steps):
        before, after = steps[:number], steps[number + 1 :]
        yield replace(theorem, steps=before + after)
        yield replace(theorem, steps=(*before, replace(step, rule="algebra"), *after))
        yield replace(theorem, steps=(*before, replace(step, conditions=(*step.conditions, sp.false)), *after))
        for place, condition in enumerate(step.conditions):
            dropped = [()] * (condition.lhs != condition.rhs)  # an index that stays need not be named
            for wrong in [*dropped, (equation(condition.lhs, condition.rhs + 1),)]:
                conditions = (*step.conditions[:place], *wrong, *step.conditions[place + 1 :])
                yield replace(theorem, steps=(*before, replace(step, conditions=conditions), *after))
        left, right = step.equation.args
        for wrong in [-right, right + 1, right.xreplace({-sp.oo: sp.S.Zero})]:
            if wrong != right:  # the chain ends at the altered step, so that only its own check can object
                last = replace(step, equation=equation(left, wrong))
                yield replace(theorem, statement=equation(theorem.statement.lhs, wrong), steps=(*before, last))
    for definition in theorem.definitions:
        yield replace(theorem, definitions=(*theorem.definitions, equation(definition.lhs, 0)))
        yield replace(theorem, definitions=tuple(other for other in theorem.definitions if other != definition))


@pytest.mark.parametrize(("theorem", "arguments"), SAMPLES)
def test_an_altered_derivation_is_rejected(theorem, arguments):
    for altered in alterations(theorem(*arguments)):
        with pytest.raises(sc.SymconvError):
            altered.verify()


@pytest.mark.parametrize(("value", "integrand", "holds"), [
    (2 * Y + T, 2 * F(2 * Y + T), True),
    (-Y, F(-Y), True),
    (-Y, -F(-Y), False),
    (2 * Y, F(2 * Y), False),
    (Y**2, 2 * abs(Y) * F(Y**2), False),
    (sp.exp(Y), sp.exp(Y) * F(sp.exp(Y)), False),
    (Y + sp.I, F(Y + sp.I), False),
    (T * Y, abs(T) * F(T * Y), False),
    (Y + sp.floor(Y), F(Y + sp.floor(Y)), False),
])  # fmt: skip
def test_a_change_of_variables_needs_a_bijection_and_its_jacobian(value, integrand, holds):
    claim = equation(sp.Integral(F(X), (X, *LINE)), sp.Integral(integrand, (Y, *LINE)))
    step = Step(SUBSTITUTION, claim, (equation(X, value), volume_factor([value], [Y])))
    theorem = theorems.Theorem("", claim, (), (step,))
    if holds:
        assert theorem.verify()
    else:
        with pytest.raises(sc.SymconvError, match="does not follow"):
            theorem.verify()


def test_a_definition_does_not_capture_a_variable():
    definition = equation(sp.Function("g")(X), sp.Integral(F(X - Y), (Y, *LINE)))
    assert unfolded(sp.Function("g")(Y), definition) is sp.nan


@pytest.mark.parametrize(("theorem", "arguments"), [
    (theorems.commutativity, (0,)),
    (theorems.commutativity, (2, "grid")),
    (theorems.turn_in_the_plane, (1j,)),
    (theorems.turn_in_the_plane, ("wide",)),
    (theorems.turn_in_the_plane, (sp.Symbol("x1", real=True),)),
    (theorems.turn_on_the_grid, (sc.C4,)),
])  # fmt: skip
def test_bad_input(theorem, arguments):
    with pytest.raises(sc.SymconvError, match="="):
        theorem(*arguments)
