"""Reads the least budget from the error that names it, and has small inputs swept too."""

import math
import re
from unittest import mock

import pytest

import symconv as sc
from symconv.arguments import byte_count


def always_sweeping():
    """A context in which no job is small enough for one call."""
    return mock.patch("symconv.tiling.methods.bytes_of_a_call", return_value=math.inf)


def least_memory(model, shape, **options):
    with pytest.raises(sc.SymconvError, match="too little") as error:
        sc.plan_tiles(model, shape, memory=1, **options)
    return byte_count(re.search(r"will do is memory='(.*?)'", str(error.value))[1], "memory")
