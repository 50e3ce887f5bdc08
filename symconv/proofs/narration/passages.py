"""Groups the applications of rules into the lines of a proof."""

from collections import Counter
from typing import NamedTuple

from symconv.graph.primitives import Pad, Spread, Window
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.replay import Derivation


class Passage(NamedTuple):
    """Applications that make one line, each on the result of the one before, and the ``fact`` that they arrive at."""

    steps: tuple[Application, ...]
    fact: Fact

    @property
    def last(self) -> Application:
        return self.steps[-1]

    @property
    def turning(self) -> Turning:
        return Turning(self.last.goal.turning.source, self.fact.signs)

    @property
    def input_channels(self) -> ChannelMap:
        return self.steps[0].inputs[0].channels

    @property
    def is_local(self) -> bool:
        """Whether it only pads, inserts zeros and slides a window."""
        return _is_local(self.last)


def each_alone(derivation: Derivation) -> list[Passage]:
    return [Passage((step,), fact) for step, fact in zip(derivation.steps, derivation.facts, strict=True)]


def by_window(derivation: Derivation) -> list[Passage]:
    """A window makes one passage with the padding and the zeros that its own layer puts in before it."""
    uses = Counter(number for hint in derivation.hints for number in hint.premises)
    passages: dict[int, Passage] = {}
    for number, passage in enumerate(each_alone(derivation)):
        step = passage.last
        earlier: tuple[Application, ...] = ()
        if _is_local(step) and uses[premise := step.hint.premises[0]] == 1:
            before = passages[premise].last
            if _is_local(before) and not isinstance(before.moved.op, Window):
                earlier = passages.pop(premise).steps if before.moved.origin == step.moved.origin else ()
        passages[number] = passage._replace(steps=(*earlier, step))
    return list(passages.values())


def _is_local(step: Application) -> bool:
    return step.hint.alone is None and isinstance(step.moved.op, Pad | Spread | Window)
