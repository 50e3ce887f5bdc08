"""The checker. It replays a certificate through the rules, and takes nothing in it on trust."""

from collections.abc import Sequence
from typing import NamedTuple

from symconv.errors import SymconvError
from symconv.graph.weights import Known
from symconv.proofs.checker.channels import ChannelMap, Comparison
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Fact, Setting, Site, Track
from symconv.proofs.checker.rules import infer, premises
from symconv.proofs.checker.writing_out import holds_written_out


class Link(NamedTuple):
    """The numbers of a moved and a plain node, those of the links for their inputs, and the guesses made for them."""

    moved: int
    plain: int
    inputs: tuple[int, ...]
    pairing: tuple[int, ...]
    channels: ChannelMap = None
    tracks: tuple[Track, ...] | None = None
    alone: int | None = None

    def guess(self, comparison: Comparison) -> ChannelMap:
        return self.channels


class Derivation(NamedTuple):
    """The links of one setting, with what the rules made of each. The last is for the two outputs.

    Without links, both sides were written out, and the one fact tells only how the output's channels move.
    """

    setting: Setting
    links: list[Link]
    sites: list[Site]
    facts: list[Fact]

    @property
    def reads_weights(self) -> bool:
        """Whether it rests on the numbers in trainable weights."""
        if self.links:
            return any(site.reads_weights for site in self.sites)
        nodes = (*self.setting.moved.nodes, *self.setting.plain.nodes)
        return any(isinstance(weights, Known) and weights.learned for node in nodes for weights in node.weights())


def written_out(setting: Setting, channels: ChannelMap) -> Derivation:
    """Raise unless the two sides of the setting's case have the same terms."""
    _insist(holds_written_out(setting, channels), "the two sides differ when they are written out")
    return Derivation(setting, [], [], [Fact((), (), channels)])


def replay(setting: Setting, links: Sequence[Link]) -> Derivation:
    """Raise unless ``links`` prove the setting's case."""
    sites: list[Site] = []
    facts: list[Fact] = []
    for link in links:
        in_range = link.moved < len(setting.moved.nodes) and link.plain < len(setting.plain.nodes)
        _insist(in_range and all(number < len(sites) for number in link.inputs), "it names a layer that is not there")
        moved, plain = setting.moved.nodes[link.moved], setting.plain.nodes[link.plain]
        given = [(sites[number].moved, sites[number].plain) for number in link.inputs]
        _insist(given == premises(moved, plain, link.pairing, link.alone), f"{moved.origin} has other inputs")
        inputs = [facts[number] for number in link.inputs]
        site = Site(
            setting, moved, plain, inputs, link.pairing, link.guess, link.tracks, bool(link.channels), link.alone
        )
        facts.append(infer(site))
        sites.append(site)
        _insist(not site.faults, f"a side condition fails at {moved.origin}")
    ends = sites and (sites[-1].moved, sites[-1].plain) == (setting.moved.output, setting.plain.output)
    _insist(ends, "it stops short of the output")
    conclusion = conclude(setting, facts[-1])
    _insist(not conclusion.faults and not conclusion.empty, "what it shows is not what the claim says")
    return Derivation(setting, list(links), sites, facts)


def _insist(condition: object, complaint: str) -> None:
    if not condition:
        raise SymconvError(f"the proof does not hold: {complaint}.")
