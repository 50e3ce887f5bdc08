"""Guesses from one random input whether a claim is worth writing out, and how it permutes the channels."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import evaluation
from symconv.graph.nodes import Graph
from symconv.proofs.checker.channels import applied, permutation
from symconv.proofs.checker.facts import Setting
from symconv.proofs.checker.replay import Derivation, written_out
from symconv.proofs.checker.terms import Intractable
from symconv.proofs.checker.writing_out import compared, is_small


def by_writing_out(setting: Setting) -> Derivation | None:
    if not is_small(setting.plain):
        return None
    random = np.random.default_rng(0)
    image: defaultdict[object, float] = defaultdict(random.normal)
    with suppress(Intractable, SymconvError), np.errstate(all="ignore"):
        weights = {u: random.normal(size=u.shape) for graph in (setting.moved, setting.plain) for u in graph.unknowns}

        def run(graph: Graph, tensor: np.ndarray) -> np.ndarray:
            values = {unknown.name: weights[unknown] for unknown in graph.unknowns}
            return evaluation.run(graph, tensor.astype(float), lambda node, x: evaluation.apply(node, x, values))

        channels = setting.output_channels
        for moved, plain in compared(setting, lambda *place: image[place], run):
            if setting.claim.channels == "any":
                channels = permutation(np.argsort(plain.sum(1))[np.argsort(np.argsort(moved.sum(1)))])
            if not np.allclose(moved, applied(channels, plain), 1e-9, 1e-12):
                return None
        return written_out(setting, channels)
    return None
