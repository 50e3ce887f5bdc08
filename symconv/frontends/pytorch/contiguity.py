"""Follows a model that asks whether a tensor is contiguous, by giving it every answer in turn.

A user may pass a tensor of any layout in memory, so a graph must hold whatever the answers are.
"""

import hashlib
import pickle
from collections.abc import Callable, Mapping, Sequence

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch.tracer import Stopped
from symconv.graph.nodes import Graph, Origin
from symconv.rewrites.composing import composed

_MOST_QUESTIONS = 4  # each doubles the number of traces


class Answers:
    """What one trace is told: ``script``, and then yes. ``given`` are the answers so far."""

    def __init__(self, script: Sequence[bool] = ()) -> None:
        self._script = script
        self.given: list[bool] = []

    def __call__(self) -> bool:
        self.given.append(len(self.given) >= len(self._script) or self._script[len(self.given)])
        return self.given[-1]

    def alternatives(self) -> list[list[bool]]:
        """The scripts that part from this trace at a question past its own script."""
        return [[*self.given[:count], False] for count in range(len(self._script), len(self.given))]


def under_all_answers(
    follow: Callable[[Answers], dict[str, T.Traced]], tracing: T.Tracing, whole: Origin
) -> dict[str, T.Traced]:
    """The outputs that ``follow`` traces, which must be the same for all answers."""
    answers = Answers()
    outputs = follow(answers)
    if not (pending := answers.alternatives()):
        return outputs
    differs = Stopped(whole, "computes differently for tensors that are not contiguous (is_contiguous)")
    try:
        while pending:
            if len(answers.given) > _MOST_QUESTIONS:
                raise Stopped(whole, "often asks how a tensor lies in memory (is_contiguous)")
            answers = Answers(pending.pop())
            other = follow(answers)
            # A filter that is applied tap by tap to contiguous tensors is still that convolution.
            if all(_digest(other, tracing, form) != _digest(outputs, tracing, form) for form in (None, composed)):
                raise differs
            pending += answers.alternatives()
    except SymconvError:
        raise differs from None
    # Equal numbers in two branches may still be two parameters.
    tracing.graph.reads_weights |= any(
        weights.trained
        for output in outputs.values()
        for node in tracing.finish(output).nodes
        for weights in node.weights()
    )
    return outputs


def _digest(outputs: Mapping[str, T.Traced], tracing: T.Tracing, rewrite: Callable[[Graph], Graph] | None) -> bytes:
    """Equal only for outputs that the same operations compute from the same numbers."""
    digest = hashlib.sha256()
    for name, output in outputs.items():
        graph = tracing.finish(output) if rewrite is None else rewrite(tracing.finish(output))
        numbers = {node: number for number, node in enumerate(graph.nodes)}
        for node in graph.nodes:
            digest.update(pickle.dumps((node.op, [numbers[source] for source in node.inputs])))
        digest.update(repr((name, graph.output_layout)).encode())
    return digest.digest()
