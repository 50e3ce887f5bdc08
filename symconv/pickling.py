"""Lets an answer cross between processes, even where the user's model cannot."""

import pickle
from collections.abc import Callable
from typing import NamedTuple


class IfPossible(NamedTuple):
    """Pickles as its ``value`` or, if that does not pickle, as ``None``."""

    value: object

    def __reduce__(self) -> tuple[Callable[..., object], tuple[bytes, ...]]:
        try:
            return pickle.loads, (pickle.dumps(self.value),)
        except Exception:  # a lambda, a lock or an open file fails each in its own way
            return type(None), ()
