from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.claims.properties import as_property

QUARTER = [[0, -1], [1, 0]]


def output_matrices(claim):
    return {case.element: np.array(case.output_channels).tolist() for case in claim.relations(2)}


def test_the_matrices_of_generators_extend_to_the_group():
    from_generators = sc.Equivariance(sc.D4, channels={sc.Rot90(): QUARTER, sc.Flip(): [[1, 0], [0, -1]]})
    assert output_matrices(from_generators) == output_matrices(sc.Equivariance(sc.D4, channels="vector"))
    assert output_matrices(from_generators)[sc.Transpose()] == [[0, 1], [1, 0]]


def test_one_matrix_is_for_the_generator_of_a_cyclic_group():
    matrices = output_matrices(sc.Equivariance(sc.C4, channels=QUARTER))
    assert matrices == {sc.Rot90(k): np.linalg.matrix_power(QUARTER, k).tolist() for k in (1, 2, 3)}


def test_a_permutation_lists_the_source_of_each_channel():
    claim = sc.Equivariance(sc.Shift(1, 0), channels=[1, 2, 0])
    assert (output_matrices(claim)[sc.Shift(1, 0)] @ np.array([10, 20, 30])).tolist() == [20, 30, 10]


@pytest.mark.parametrize("half", [0.5, np.float32(0.5), Fraction(1, 2), sp.Rational(1, 2)])
def test_a_stated_stride_is_a_fraction(half):
    assert sc.Equivariance(sc.Shift(), stride=(half, 2)).stride == (Fraction(1, 2), 2)


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (sc.Equivariance(sc.Shift(0, 4), interior=True), "equivariant to a shift by (0, 4) in the interior"),
        (sc.Equivariance(sc.Roll(), margin=2), "equivariant to every roll inside a margin of 2"),
        (sc.Equivariance(sc.C4, channels="any"), "equivariant to C4, up to a channel permutation"),
        (sc.Invariance(sc.Rot90(2)), "invariant to a half turn"),
    ],
)
def test_a_claim_in_words(claim, words):
    assert claim.describe() == words


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sc.Shift(0.5, 0), r"offsets=\(0.5, 0\).*whole number"),
        (lambda: sc.Shift(sp.Symbol("d")), r"offsets=\(d,\).*integer=True"),
        (lambda: sc.Shift(1, 2, axes=(0,)), r"axes=\(0,\).*acts on 2"),
        (lambda: sc.Shift()(np.ones(3)), r"Shift\(\).*give numbers"),
        (lambda: sc.Shift(1, 0, 0)(np.ones((3, 3))), r"Shift\(1, 0, 0\) acts on 3 axes.*2 spatial axes"),
        (lambda: sc.Rot90()(np.ones(3)), r"Rot90\(\) acts on 2 axes.*1 spatial axis"),
        (lambda: sc.Rot90(0.5), r"k=0.5.*whole number"),
        (lambda: sc.Rot90(axes=(0, -2))(np.ones((3, 3))), r"axes \(0, -2\).*distinct"),
        (lambda: sc.Flip(2)(np.ones((3, 3))), r"Flip\(axis=2\).*are \(0, 1\)"),
        (lambda: sc.Flip("x"), r"axis='x'.*whole number"),
        (lambda: sc.Flip(2, axes=(0, 1)), r"axis=2.*only 2"),
        (lambda: sc.Turn([[1, 1], [0, 1]]), r"rows=\[\[1, 1\], \[0, 1\]\].*exactly one"),
        (lambda: sc.Turn([[1, 0], [1]]), r"rows=\[\[1, 0\], \[1\]\].*exactly one"),
        (lambda: sc.Rotate(np.nan), r"angle=nan.*finite"),
        (lambda: sc.Group(sc.Shift(1)), r"generators=\(Shift\(1\),\).*flips and turns"),
        (lambda: sc.Group(sc.Flip(0), sc.Flip(-1)), r"both ends"),
        (lambda: sc.Group(sc.Rot90(axes=(0, 0))), r"axes=\(0, 0\).*distinct"),
        (lambda: sc.C4(np.ones((3, 3))), r"C4.*elements\(\)"),
        (lambda: sc.Equivariance(sc.Flip), r"call it: Flip\(\)"),
        (lambda: sc.Equivariance("flip"), r"symmetry='flip'.*Shift\(1, 0\)"),
        (lambda: sc.Equivariance(sc.Flip(), margin=-1), r"margin=-1.*at least 0"),
        (lambda: sc.Equivariance(sc.Flip(), stride=0), r"stride=0.*positive"),
        (lambda: sc.Equivariance(sc.Flip(), channels="all"), r"channels='all'.*'any'"),
        (lambda: sc.Equivariance(sc.Shift(1), channels="vector"), r"channels='vector'.*flips and turns"),
        (lambda: sc.Equivariance(sc.Flip(), channels=[[1, 2, 3]]), r"channels holds \[\[1, 2, 3\]\].*square"),
        (lambda: sc.Equivariance(sc.Flip(), channels={sc.Rot90(): QUARTER}), r"no matrix for Flip\(\)"),
        (lambda: sc.Equivariance(sc.D4, channels=QUARTER), r"D4 has several generators.*mapping"),
        (lambda: sc.Equivariance(sc.D4, channels={sc.Rot90(): QUARTER}), r"do not generate D4"),
        (lambda: sc.Equivariance(sc.C4, channels=[1, 2, 0]), r"do not multiply as the elements of C4"),
        (lambda: sc.Invariance(sc.Flip(), input_channels="any"), r"input_channels='any'"),
        (lambda: as_property(sc.Flip()), r"property=Flip\(\).*Equivariance\(Flip\(\)\)"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(sc.SymconvError, match=message):
        mistake()
