"""Each command calls one verb, and returns its answer with the exit status."""

from argparse import Namespace
from typing import Any

import symconv as sc
from symconv.cli.loading import load_model
from symconv.errors import SymconvError

ERROR = 2
_STATUS = {"proved": 0, "refuted": 1, "unknown": 3}


def analyze(options: Namespace) -> tuple[Any, int]:
    return sc.analyze(load_model(options.model), **_given(options, "shape", "output", "ndim")), 0


def check(options: Namespace) -> tuple[Any, int]:
    claim = _claim(options)
    given = _given(options, "shape", "output", "ndim", "seed", "dtype", "bounds", "max_examples", "max_seconds")
    result = sc.check(load_model(options.model, options.seed), claim, **given)
    return result, _STATUS[result.verdict]


def tiles(options: Namespace) -> tuple[Any, int]:
    return sc.plan_tiles(load_model(options.model), **_given(options, "shape", "output", "ndim", "tile")), 0


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if name in options}


def _claim(options: Namespace) -> Any:
    name, arguments = options.equivariance if "equivariance" in options else options.invariance
    symmetry = getattr(sc, name)(*arguments, **_given(options, "axes"))
    about_output = _given(options, "interior", "margin", "channels", "stride")
    if "equivariance" in options:
        return sc.Equivariance(symmetry, **about_output, **_given(options, "input_channels"))
    if about_output:
        raise SymconvError(f"--{min(about_output)} is about an output that moves; drop it, or use --equivariance.")
    return sc.Invariance(symmetry, **_given(options, "input_channels"))
