"""A repair's claim, tried on the repair's own model."""

import numpy as np

import symconv as sc
from tests.oracle.cases import Layer, every_layer
from tests.oracle.reference.placing import fits
from tests.oracle.reference.truth import decide, elements, finite_tries, truth
from tests.oracle.renderings import model_shape, run, usage
from tests.oracle.renderings.claims import TURNS, element_of


class Changed:
    """A model that no case describes. Its geometry comes from ``analyze``, which is compared elsewhere."""

    def __init__(self, case, model):
        self.case, self.model = case, model
        self.strides = self.geometry(case.sides).stride

    def geometry(self, sides):
        return sc.analyze(self.model, model_shape(self.case, sides), **usage(self.case))

    def __call__(self, x):
        return run(self.case, self.model, x)

    def spoiled(self, sides):
        return self.geometry(sides).spoiled


def claim_of(case, repaired):
    """The repair's claim as plain data, or ``None`` if it is of a form that cases do not have."""
    symmetry, claim = repaired.symmetry, case.claim
    if isinstance(symmetry, sc.Shift | sc.Roll):
        # A symbol stands for every whole number; 1 is one of them.
        offsets = [d.subs(dict.fromkeys(d.free_symbols, 1)) if hasattr(d, "subs") else d for d in symmetry.offsets]
        offsets = element_of(sc.Shift(*offsets), case.ndim) if offsets else ()
        claim = claim.but(symmetry=type(symmetry).__name__.lower(), offsets=offsets)
    elif name := next((name for name, known in TURNS.items() if known == symmetry), None):
        claim = claim.but(symmetry=name)
    else:
        return None
    if isinstance(repaired, sc.Invariance):
        return claim
    return claim.but(
        invariance=False, interior=repaired.interior, margin=repaired.margin, any_channels=repaired.channels is not None
    )


def repair_truth(case, repair):
    claim = claim_of(case, repair.property)
    if claim is None:
        return None
    shape = repair.shape or repair.proof.shape
    case = case.but(claim=claim, sides=tuple(shape[-case.ndim :]) if shape else case.sides)
    if set(repair.kind.split("+")) <= {"size", "claim"}:
        return truth(case, 2) if fits(case) else None  # layers reflect more often than the reference does
    if case.infinite or case.dtype != "float64" or any(layer.unknown for layer in every_layer(case.layers)):
        return None
    if claim.invariance:  # which compares whole outputs, and which a repair may get by adding a pool
        case = case.but(layers=(*case.layers, Layer("global")))
    rng = np.random.default_rng(0)
    chosen = elements(claim, case.sides, rng)
    return decide(claim, [finite_tries(Changed(case, repair.model), claim, chosen, case.channels, case.sides, rng)])


def repair_faults(case, repairs, counts):
    for repair in repairs:
        answer = repair_truth(case, repair)
        counts["repairs"] += answer is not None
        if answer not in ("true", None):
            yield "wrong repair", f"{repair.description}: the claim is {answer}"
