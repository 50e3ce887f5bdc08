"""Whether a model's grids line up under a flip, whatever its kernels."""

from symconv.claims.properties import Case, Equivariance
from symconv.claims.symmetries import Flip
from symconv.graph.nodes import Graph
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Setting
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.prover import in_step


def mirrors(graph: Graph, axis: int) -> bool:
    """Whether flipping the input along a spatial axis provably equals flipping the kernels, and then the output."""
    flip, axes = Flip(graph.input_layout.spatial[axis]), tuple(range(graph.ndim))
    turning = Turning(axes, tuple(-1 if k == axes[axis] else 1 for k in axes))
    setting = Setting(
        Equivariance(flip), Case(flip, None, None), graph, graph, turning, (0,) * graph.ndim, turns_kernels=True
    )
    derivation = in_step(setting)
    assert derivation is not None
    return not any(site.faults for site in derivation.sites) and not conclude(setting, derivation.facts[-1]).faults
