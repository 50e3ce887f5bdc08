"""The code that a proof trusts, in parts, and the tests of each part."""

import pkgutil
from importlib import import_module
from typing import NamedTuple


class TrustedPart(NamedTuple):
    """``roots`` are packages or modules of symconv, of which the ``untrusted`` play no part in a proof."""

    roots: tuple[str, ...]
    tests: tuple[str, ...]
    untrusted: tuple[str, ...] = ()

    def modules(self):
        for root in (import_module(f"symconv.{name}") for name in self.roots):
            inner = pkgutil.walk_packages(getattr(root, "__path__", []), f"{root.__name__}.")
            names = [root.__name__, *(module.name for module in inner)]
            yield from (import_module(name) for name in names if name.rpartition(".")[2] not in self.untrusted)


PARTS = {
    "checker": TrustedPart(("proofs.checker", "proofs.algebra"), ("proofs", "rewrites", "graph/test_reads.py")),
    "graph": TrustedPart(("graph",), ("graph", "proofs", "rewrites", "geometry", "layers")),
    "rewrites": TrustedPart(
        ("rewrites",),
        ("rewrites", "proofs", "claims"),
        untrusted=("finite_part", "programs", "pruning", "ranges", "regions", "steps"),
    ),
    "sizes": TrustedPart(
        ("sizes", "proofs.every_size.proof", "proofs.every_size.settling"),
        ("sizes",),
        untrusted=("describing", "exploring", "sets"),
    ),
    "claims": TrustedPart(
        ("claims", "proofs.attempt", "proofs.unmoved_attempts", "proofs.question"), ("claims", "proofs")
    ),
}
