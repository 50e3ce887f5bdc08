"""A *harness* holds one model for the search. There is one kind for each amount that can be known of a model.

================= =============================================== ===================================
``TracedNetwork`` a module or file whose graph is whole           runs its own code
``TracedLayers``  symconv's layers at a shape                     evaluates the graph
``InfiniteGrid``  symconv's layers without a shape                evaluates a finite part of the graph
``BlackBox``      a function, or a network with an opaque part    finds its geometry by running it
================= =============================================== ===================================
"""

from __future__ import annotations

import math
from contextlib import ExitStack

from symconv import limits
from symconv.claims.properties import Property
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.black_box import BlackBox
from symconv.counterexamples.judge.harnesses.harness import Harness
from symconv.counterexamples.judge.harnesses.infinite_grid import InfiniteGrid
from symconv.counterexamples.judge.harnesses.layouts import spatial_axes, templates
from symconv.counterexamples.judge.harnesses.traced import TracedLayers, TracedNetwork
from symconv.frontends.model import Model


def other_model(claim: Property) -> Model | None:
    """The one that the claim compares with, as the verb has opened it."""
    assert isinstance(claim.counterpart, Model | None)
    return claim.counterpart


def harness_for(
    model: Model, claim: Property, shape: Shape | None, domain: Domain, stack: ExitStack, example: Shape | None = None
) -> Harness:
    """The harness for ``model`` at ``shape``. Without one, an ``example`` of the user's inputs tells their layout."""
    limits.refuse_above(limits.SEARCH_VALUES, math.prod(shape or ()), "the size of shape", "Search a smaller one.")
    other = other_model(claim)
    if not model.is_transparent and shape is None and example is None:
        return BlackBox.among(model, domain, stack, templates(claim, model.usage), other)
    harness = _harness_of_one(model, claim, shape, domain, stack, example)
    harness.other = None if other is None else _harness_of_one(other, claim, shape, domain, stack, example)
    return harness


def _harness_of_one(
    model: Model, claim: Property, shape: Shape | None, domain: Domain, stack: ExitStack, example: Shape | None
) -> Harness:
    graph = model.graph(shape)
    if graph is None or graph.opaque:
        if (like := shape or example) is None:
            return BlackBox.among(model, domain, stack, templates(claim, model.usage))
        spatial = spatial_axes(like, claim, model.usage) if graph is None else graph.input_layout.spatial
        return BlackBox.like(model, domain, stack, like, spatial, fixed=shape is not None)
    if shape is not None:
        return (TracedNetwork if model.runs_own_code else TracedLayers)(model, domain, stack, shape)
    relation = claim.relations(len(graph.input_layout.shape), graph.input_layout.spatial)[0]
    return InfiniteGrid(model, domain, stack, graph, turns=relation.turns)
