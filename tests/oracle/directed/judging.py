"""Holds symconv's answers about a chain against runs of the chain."""

import io
import math
import warnings
from collections import Counter

import numpy as np
import torch

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.oracle.directed.drawing import CHANNELS, model_of

AXES = (2, 3)


def exported(module, shape):
    import onnx

    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (torch.zeros(shape),), file, dynamo=False)
    return onnx.load_from_string(file.getvalue())


class Judging:
    """The comparisons of one chain. Each yields the kinds of fault that it finds, and adds to ``counts``."""

    def __init__(self, chain, counts):
        self.chain, self.counts, self.shape = chain, counts, (1, CHANNELS, *chain.sides)
        self.module = model_of(chain).double()
        self.model = exported(model_of(chain), self.shape) if chain.front_end == "onnx" else self.module
        self.x = self.noise(chain.sides)
        self.y = self.module(self.x)
        self.geometry = sc.analyze(self.model, self.shape, axes=AXES)

    def noise(self, sides):
        return torch.randn(1, CHANNELS, *sides, dtype=torch.float64)

    def values(self):
        graph = as_model(self.model, Usage(axes=AXES)).graph(self.shape)
        if not np.allclose(evaluate(graph, self.x.numpy()), self.y, atol=1e-6):
            yield "wrong values"

    def causality(self):
        x, stride = self.x.clone().requires_grad_(), self.chain.stride(1)
        y = (self.module(x) * torch.randn_like(self.y)).sum((0, 1, 2))
        slopes = (torch.autograd.grad(output, x, retain_graph=True)[0] for output in y)
        reads = [np.flatnonzero(slope.abs().sum((0, 1, 2))) for slope in slopes]
        least = max(0, *(int(read[-1]) + 1 - (i + 1) * stride for i, read in enumerate(reads)))
        wraps = any(stage.op == "circular" for stage in self.chain.stages)
        for i, read in enumerate(() if wraps else reads):
            start, stop = self.geometry.field_of((0, i))[1]
            if not start <= read[0] <= read[-1] < stop:
                yield "wrong geometry: field"
        latency = self.geometry.latency[1]
        is_open_ended = any(stage.after == math.inf and not stage.across for stage in self.chain.stages)
        if (latency is None and not is_open_ended) or (latency is not None and latency < least):
            yield "wrong geometry: latency"
        elif latency not in (None, least) and "latency" not in self.geometry.upper_bounds:
            yield "loose latency"
        for allowed in range(max(least - 1, 0), least + 1):
            result = sc.prove(self.model, sc.Causal(latency=allowed), self.shape, axes=AXES)
            self.counts[f"causal: {result.verdict}"] += 1
            if (result.verdict == "proved") != (allowed == least) and not result.empty:
                yield "false proof: causal" if allowed < least else "unknown: causal"

    def spoiling(self):
        """An output that is not spoiled stays as it is within a larger scene."""
        room = 12 * self.chain.stride(0), 12 * self.chain.stride(1)
        scene = self.noise([side + 2 * extra for side, extra in zip(self.chain.sides, room, strict=True)])
        scene[..., room[0] : -room[0], room[1] : -room[1]] = self.x
        gaps = (self.module(scene)[..., 12:-12, 12:-12] - self.y).abs().amax((0, 1)).numpy()
        if gaps[~self.geometry.spoiled].max(initial=0) > 1e-9:
            yield "wrong geometry: spoiled"

    def symmetry(self):
        claim = self.chain.claim
        axis = int(claim.offsets[1] != 0)
        move = {"shift": sc.Shift(*claim.offsets), "roll": sc.Roll(*claim.offsets), "flip": sc.Flip(axis - 2)}
        stated = sc.Equivariance(move[claim.symmetry], interior=claim.interior, margin=claim.margin)
        result = sc.check(self.model, stated, self.shape, axes=AXES, max_examples=10)
        self.counts["empty" if result.empty else result.verdict] += 1
        gap = self._gap(claim, axis)
        if result.verdict == "proved" and (gap is None or gap > 1e-6):
            yield "false proof"
        elif result.verdict == "refuted" and (gap is None or gap < 1e-13):
            yield "false refutation"
        elif result.verdict == "unknown" and gap is not None:
            yield f"unknown: {'true' if gap < 1e-13 else 'false'}"

    def _gap(self, claim, axis):
        """The largest difference at the positions that the claim compares, if there are any."""

        def moved(array, offset, fill):
            if claim.symmetry == "flip":
                return array.flip(axis - 2)
            rolled = array.roll(offset, axis - 2)
            if claim.symmetry == "shift":
                entering = rolled.narrow(axis - 2, min(offset, 0), abs(offset))
                entering.copy_(fill(entering))
            return rolled

        steps, margin = claim.offsets[axis] // self.chain.stride(axis), claim.margin
        inside = torch.zeros(self.y.shape[2:], dtype=torch.bool)
        inside[margin : len(inside) - margin, margin : inside.shape[1] - margin] = True
        inside &= ~torch.from_numpy(self.geometry.spoiled & claim.interior)
        compared = inside & moved(inside, steps, torch.zeros_like)
        gaps = self.module(moved(self.x, claim.offsets[axis], torch.randn_like)) - moved(
            self.y, steps, torch.zeros_like
        )
        return float(gaps[..., compared].abs().max()) if compared.any() else None

    def stream(self):
        if self.chain.front_end == "onnx" or self.geometry.latency[1] is None:
            return
        if any(stage.op == "circular" and not stage.across for stage in self.chain.stages):
            return
        stream = sc.stream(self.model, (*self.shape[:3], 5))
        pieces = [*map(stream.push, self.x.split(5, -1)), stream.flush()]
        self.counts["streams"] += 1
        if not np.allclose(np.concatenate(pieces, -1), self.y, atol=1e-9):
            yield "wrong stream"


def examine(chain, counts=None):
    """The kinds of fault. Those that start with "wrong" or "false" are errors, and the others shortfalls."""
    judging = Judging(chain, Counter() if counts is None else counts)
    parts = judging.values, judging.causality, judging.spoiling, judging.symmetry, judging.stream
    return {kind for part in parts for kind in part()}
