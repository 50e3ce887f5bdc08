"""Run every comparison on one case, and cut a failing case down."""

import traceback
from collections import Counter
from dataclasses import MISSING, fields
from importlib.util import find_spec

from symconv import SymconvError
from tests.oracle.cases import every_layer
from tests.oracle.comparisons.agreement import compare_agreement
from tests.oracle.comparisons.causality import compare_causality
from tests.oracle.comparisons.geometry import compare_geometry
from tests.oracle.comparisons.ports import compare_ports
from tests.oracle.comparisons.sizes import compare_sizes
from tests.oracle.comparisons.streams import compare_streams
from tests.oracle.comparisons.tiles import compare_tiles
from tests.oracle.comparisons.values import compare_values
from tests.oracle.comparisons.verdicts import compare_verdict
from tests.oracle.reference.placing import fits
from tests.oracle.styles import is_well_styled

COMPARISONS = {
    "values": compare_values,
    "geometry": compare_geometry,
    "verdict": compare_verdict,
    "sizes": compare_sizes,
    "tiles": compare_tiles,
    "streams": compare_streams,
    "causality": compare_causality,
    "agreement": compare_agreement,
    "ports": compare_ports,
}
NEEDS = {"layers": "symconv", "pytorch": "torch", "onnx": "onnxruntime"}
ESSENTIAL = (
    "op",
    "size",
    "branches",
    "group",
    "band",
    "block",
    "dtype",
    "front_end",
)  # fields that shrinking leaves alone
ERRORS = ("wrong", "false", "crash")  # the other kinds are shortfalls, which are allowed


def installed_front_ends():
    return tuple(name for name, module in NEEDS.items() if find_spec(module))


def examine(case, counts=None, parts=COMPARISONS):
    """The faults, as {kind: (comparison, detail)}. ``counts`` gains what was compared."""
    faults = {}
    for part in parts:
        try:
            for kind, detail in COMPARISONS[part](case, Counter() if counts is None else counts):
                faults.setdefault(kind, (part, detail))
        except Exception as error:
            if isinstance(error, SymconvError) and "is not known" in str(error):  # it refuses an opaque layer
                faults[f"{part} unknown"] = part, str(error)
                continue
            frame = traceback.extract_tb(error.__traceback__)[-1]
            faults[f"crash: {part}, {type(error).__name__} in {frame.name}"] = (
                part,
                f"{frame.filename}:{frame.lineno}: {error}",
            )
    return faults


def with_defaults(record):
    for field in fields(record):
        if field.default not in (MISSING, getattr(record, field.name)) and field.name not in ESSENTIAL:
            yield record.but(**{field.name: field.default})


def simpler_chains(layers):
    for i, layer in enumerate(layers):
        for part in ((), *layer.branches):
            yield (*layers[:i], *part, *layers[i + 1 :])
    for i, layer in enumerate(layers):
        options = [other for other in with_defaults(layer) if other.stride or layer.kind != "upsample"]
        options = [other for other in options if other.chunks > 1 or other.flaw != "negated"]
        for b, branch in enumerate(layer.branches):
            options += [
                layer.but(branches=(*layer.branches[:b], c, *layer.branches[b + 1 :])) for c in simpler_chains(branch)
            ]
        yield from ((*layers[:i], option, *layers[i + 1 :]) for option in options)


def simpler_cases(case):
    yield from (case.but(layers=layers) for layers in simpler_chains(case.layers) if layers)
    yield from with_defaults(case)
    yield from (
        case.but(claim=claim) for claim in with_defaults(case.claim) if claim.invariance == case.claim.invariance
    )


def shrink(case, kind, part):
    """A simpler case with the same kind of fault, and the detail there."""
    detail = examine(case, parts=[part])[kind][1]
    while True:
        for simpler in simpler_cases(case):
            is_writable = all(is_well_styled(layer, simpler.front_end) for layer in every_layer(simpler.layers))
            if is_writable and fits(simpler) and (fault := examine(simpler, parts=[part]).get(kind)):
                case, detail = simpler, fault[1]
                break
        else:
            return case, detail
