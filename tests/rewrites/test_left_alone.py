"""A rewrite returns the graph itself if it has nothing to do, or lacks the numbers that it needs."""

import pytest
import sympy as sp

import symconv as sc
from symconv.graph.primitives import Pad, Window
from symconv.rewrites.composing import composed
from symconv.rewrites.flips import without_undone_flips
from symconv.rewrites.frames import with_frames_on_grid
from symconv.rewrites.merging import merged_chunks
from symconv.rewrites.mosaics import as_mosaics
from symconv.rewrites.overlaps import with_overlaps_added
from symconv.rewrites.regrouping import regrouped
from symconv.rewrites.trimming import used_taps
from tests.proofs.building import P, S, conv, every, fixed, pad, pool, reverse
from tests.rewrites.comparing import count

k = sp.Symbol("k", integer=True, positive=True)
BLUR, RESIDUAL = conv([1, 2]), P(sc.Identity(), sc.ReLU())


@pytest.mark.parametrize(
    "rewrite", [composed, without_undone_flips, with_frames_on_grid, merged_chunks, with_overlaps_added, regrouped]
)
def test_there_may_be_nothing_to_do(rewrite):
    graph = S(reverse(0), BLUR, RESIDUAL, BLUR, RESIDUAL, sc.Formula(lambda x, i: i * x[i]), reverse(0)).graph((8,))
    assert rewrite(graph) is graph


@pytest.mark.parametrize("rewrite", [as_mosaics, with_overlaps_added])
def test_the_infinite_grid_has_no_pieces(rewrite):
    graph = S(pad(1, 1), RESIDUAL, pool("sum")).graph(None)
    assert rewrite(graph) is graph


@pytest.mark.parametrize(
    ("between", "windows"),
    [(pad(1, 1, "reflect"), 1), (fixed(Pad((k,), (0,))), 2), (every(1, size=k, op="mean"), 3)],
)
def test_on_the_infinite_grid_only_symbols_keep_layers_apart(between, windows):
    assert count(composed(S(BLUR, between, BLUR).graph(None)), Window) == windows


def test_a_collapsed_axis_has_edges_even_on_the_infinite_grid():
    row = every(1, 1)
    graph = S(pool("max"), row, pad((1, 0), (1, 0)), row).graph(None)
    assert composed(graph) is graph


def test_a_kernel_of_a_symbolic_size_uses_every_tap():
    assert used_taps(sc.Conv((k, 3)).graph(None), trained=True) == {}
