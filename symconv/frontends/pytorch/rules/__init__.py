"""How each ATen operator is lowered. One with no rule here is followed into its parts, if it has any, or is opaque."""

from symconv.frontends.pytorch.rules import arranging, pointwise, products, reductions, resizing, views, windows
from symconv.frontends.pytorch.rules.dtypes import cast
from symconv.frontends.pytorch.rules.pointwise import by_pytorch
from symconv.frontends.pytorch.rules.registry import RULES, Indices, Rule, find
from symconv.frontends.pytorch.rules.rewrites import REWRITES

__all__ = [
    "REWRITES", "RULES", "Indices", "Rule", "arranging", "by_pytorch", "cast", "find", "pointwise", "products",
    "reductions", "resizing", "views", "windows",
]  # fmt: skip
