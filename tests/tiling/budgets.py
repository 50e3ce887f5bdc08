"""Reads the least budget from the error that names it."""

import re

import pytest

import symconv as sc
from symconv.arguments import byte_count


def least_memory(model, shape, **options):
    with pytest.raises(sc.SymconvError, match="too little") as error:
        sc.plan_tiles(model, shape, memory=1, **options)
    return byte_count(re.search(r"will do is memory='(.*?)'", str(error.value))[1], "memory")
