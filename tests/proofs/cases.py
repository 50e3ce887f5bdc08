"""What the tables of claims share."""

from typing import NamedTuple

import pytest


class Claim(NamedTuple):
    """A true claim or, with ``faults``, a near miss and the side conditions that must fail for it."""

    model: object
    claim: object
    shape: object = None
    faults: str = ""


def as_parameters(claims):
    return [pytest.param(claim, id=name) for name, claim in claims.items()]
