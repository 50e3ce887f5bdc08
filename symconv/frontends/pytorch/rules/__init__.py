"""How each ATen operator is lowered. One with no rule here is followed into its parts, if it has any, or is opaque."""

from symconv.frontends.pytorch.rules import (
    arranging,
    closed_forms,
    pointwise,
    products,
    reductions,
    resizing,
    scans,
    spectra,
    views,
    windows,
)
from symconv.frontends.pytorch.rules.complex_numbers import complex_rule
from symconv.frontends.pytorch.rules.dtypes import NotReal, cast
from symconv.frontends.pytorch.rules.pointwise import by_pytorch
from symconv.frontends.pytorch.rules.registry import RULES, Indices, Rule, find
from symconv.frontends.pytorch.rules.rewrites import REWRITES

__all__ = [
    "REWRITES", "RULES", "Indices", "NotReal", "Rule", "arranging", "by_pytorch", "cast", "closed_forms",
    "complex_rule", "find", "pointwise", "products", "reductions", "resizing", "scans", "spectra", "views", "windows",
]  # fmt: skip
