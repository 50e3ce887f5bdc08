"""Agreement: two models compute the same."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from symconv.arguments import set_fields
from symconv.claims.motions import OtherModel
from symconv.claims.properties import Property
from symconv.claims.relations import Element, Relation
from symconv.errors import SymconvError
from symconv.pickling import IfPossible


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Agrees(Property):
    """The claim f(x) = other(x) for every x.

    Parameters
    ----------
    other : layers, torch.nn.Module, ONNX path or ModelProto, or function
        The model that gives the expected output. It is called as the first one is, with the same ``inputs=`` and
        ``output=``. Several outputs are matched by name if the names are the same, and else by their order.

    Examples
    --------
    >>> zeros, mirrored = (sc.Conv(weights=[1, 2, 1], padding="same", mode=mode) for mode in ("zeros", "reflect"))
    >>> sc.check(zeros, sc.Agrees(mirrored), shape=(8,)).verdict
    'refuted'
    """

    other: object
    name: str
    counterpart: object

    def __init__(self, other: object) -> None:
        if isinstance(other, os.PathLike | str):
            name = os.path.basename(os.fsdecode(other))
        elif callable(other) or type(other).__name__ == "ModelProto":
            name = str(getattr(other, "__name__", type(other).__name__))
        else:
            raise SymconvError(
                f"other is of type {type(other).__name__}; give the model to compare with: symconv layers, a "
                "torch.nn.Module, an ONNX file or ModelProto, or a function of an array or a tensor."
            )
        set_fields(self, other=other, name=name, counterpart=other)

    def relations(self, ndim: int, spatial: Sequence[int] | None = None) -> tuple[Relation, ...]:
        other = OtherModel(self.counterpart)
        return (Relation(other, other, follows=True),)

    def describe(self, element: Element | None = None, where: str = "") -> str:
        name = "" if self.name == "<lambda>" else f"({self.name})"
        return " ".join(filter(None, ["equal to the other model", name, where]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Agrees) and self.other is other.other

    def __hash__(self) -> int:
        return hash(id(self.other))

    def __repr__(self) -> str:
        return f"Agrees({self.name})"

    def __copy__(self) -> Agrees:
        copied = object.__new__(Agrees)
        set_fields(copied, **vars(self))
        return copied

    def __getstate__(self) -> dict[str, object]:
        """A model that does not pickle is left behind."""
        return {**vars(self), "other": IfPossible(self.other), "counterpart": IfPossible(self.counterpart)}
