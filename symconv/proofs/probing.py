"""Guesses from one random input whether a claim is worth writing out, and how it permutes the channels."""

from contextlib import suppress

import numpy as np

from symconv.errors import SymconvError
from symconv.graph import evaluation
from symconv.graph.nodes import Graph
from symconv.proofs.checker.channels import ChannelMap, applied, permutation
from symconv.proofs.checker.facts import Setting
from symconv.proofs.checker.replay import Derivation, written_out
from symconv.proofs.checker.writing_out import compared, is_writable


def by_writing_out(setting: Setting) -> Derivation | None:
    if not is_writable(setting, setting.output_channels):
        return None
    try:
        with np.errstate(all="ignore"):
            agrees, channels = _probed(setting)
    except Exception:  # a user's formula can fail on arrays in any way, which is for the search to report
        return None
    with suppress(SymconvError):
        return written_out(setting, channels) if agrees else None
    return None


def _probed(setting: Setting) -> tuple[bool, ChannelMap]:
    """Whether the two sides agree on random numbers, and by which channel map."""
    random = np.random.default_rng(0)
    weights = {u: random.normal(size=u.shape) for graph in (setting.moved, setting.plain) for u in graph.unknowns}

    def run(graph: Graph, tensor: np.ndarray) -> np.ndarray:
        values = {unknown.name: weights[unknown] for unknown in graph.unknowns}
        return evaluation.run(graph, tensor, lambda node, x: evaluation.apply(node, x, values))

    channels = setting.output_channels
    for moved, plain in compared(setting, random.standard_normal, run):
        if setting.claim.channels == "any":
            channels = permutation(np.argsort(plain.sum(1))[np.argsort(np.argsort(moved.sum(1)))])
        if not np.allclose(moved, applied(channels, plain), 1e-9, 1e-12):
            return False, None
    return True, channels
