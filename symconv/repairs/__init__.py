"""Changes to the size, the claim or a copy of the model, each proved before it is offered."""

from symconv.repairs.finding import find_repairs

__all__ = ["find_repairs"]
