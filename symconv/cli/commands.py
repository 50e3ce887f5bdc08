"""Each command calls one verb, and returns its answer with the exit status."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Protocol

import symconv as sc
from symconv.cli import values
from symconv.cli.loading import load_input, load_model
from symconv.errors import SymconvError

if TYPE_CHECKING:
    from symconv.claims.properties import Property

ERROR = 2
_STATUS = {"proved": 0, "refuted": 1, "unknown": 3}
_OF_A_SYMMETRY, _OF_CAUSALITY = ("interior", "margin", "channels", "input_channels"), ("latency", "sample_rate")


class Printable(Protocol):
    """What a verb returns: it prints, and turns into plain data."""

    def to_dict(self) -> Mapping[str, object]: ...


def audit(options: Namespace) -> tuple[Printable, int]:
    from symconv.cli import auditing

    auditing.require_writable(options)
    given = _given(options, "sample_rate", "dtype", "bounds", "seed", "max_seconds")
    return auditing.run(load_model(options.model, options.seed), _usage(options), given, options), 0


def analyze(options: Namespace) -> tuple[Printable, int]:
    given = _usage(options) | _given(options, "sample_rate", "dtype", "bounds")
    return sc.analyze(load_model(options.model), **given), 0


def check(options: Namespace) -> tuple[Printable, int]:
    model, claim = _question(options)
    given = _usage(options) | _given(options, "seed", "dtype", "bounds", "max_examples", "max_seconds")
    result = sc.check(model, claim, **given)
    return result, _STATUS[result.verdict]


def measure(options: Namespace) -> tuple[Printable, int]:
    from symconv.cli import measuring

    model, claim = _question(options)
    return measuring.run(model, claim, _usage(options), options)


def tiles(options: Namespace) -> tuple[Printable, int]:
    return sc.plan_tiles(load_model(options.model), **_usage(options), **_given(options, "tile", "memory")), 0


def run(options: Namespace) -> tuple[Printable, int]:
    from symconv.cli.running import job
    from symconv.frontends.usage import Usage

    asked = job.FileJob(**_given(options, *(field.name for field in fields(job.FileJob))))
    return job.run(load_model(options.model), Usage.of(_usage(options)), asked), 0


def _usage(options: Namespace) -> values.Keywords:
    """The keywords that every verb takes."""
    given = _given(options, "output", "ndim", "axes")
    if "shape" in options:
        given["shape"] = values.joined_shapes(options.shape)
    if "inputs" in options:
        given["inputs"] = {name: load_input(text) for name, text in options.inputs}
    return given


def _given(options: Namespace, *names: str) -> values.Keywords:
    return {name: getattr(options, name) for name in names if name in options}


def _question(options: Namespace) -> tuple[object, Property]:
    """The model and the claim about it."""
    load = partial(load_model, seed=options.seed, modules={})
    claim = _claim(options, load)
    return load(options.model), claim


def _claim(options: Namespace, load: Callable[[str], object]) -> Property:
    if "causal" in options:
        _refuse(options, "--causal", *_OF_A_SYMMETRY)
        axis = {"axis": options.moved_axes} if "moved_axes" in options else {}
        return sc.Causal(**axis, **_given(options, "latency", "stride", "sample_rate"))
    if "agrees" in options:
        _refuse(options, "--agrees", *_OF_A_SYMMETRY, *_OF_CAUSALITY, "stride", "moved_axes")
        return sc.Agrees(load(options.agrees))
    _refuse(options, "a symmetry", *_OF_CAUSALITY)
    return _symmetry_claim(options)


def _refuse(options: Namespace, claim: str, *names: str) -> None:
    for name in _given(options, *names):
        flag = "axes" if name == "moved_axes" else name.replace("_", "-")
        raise SymconvError(f"--{flag} has no meaning for {claim}; drop it.")


def _symmetry_claim(options: Namespace) -> sc.Equivariance | sc.Invariance:
    name, arguments = options.equivariance if "equivariance" in options else options.invariance
    symmetry = getattr(sc, name)(*arguments, **{"axes": options.moved_axes} if "moved_axes" in options else {})
    about_output = _given(options, "interior", "margin", "channels", "stride")
    if "equivariance" in options:
        return sc.Equivariance(symmetry, **about_output, **_given(options, "input_channels"))
    if about_output:
        raise SymconvError(f"--{min(about_output)} is about an output that moves; drop it, or use --equivariance.")
    return sc.Invariance(symmetry, **_given(options, "input_channels"))
