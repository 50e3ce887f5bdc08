"""The forms that a record can take. A record asks for one here, and never learns which report answers.

Each form is a generic function. The modules of ``symconv.reports`` register with them, as plug-ins do::

    @display.as_text.register
    def _(plan: TilePlan) -> str: ...
"""

from functools import partial, singledispatch
from importlib import import_module
from typing import Any

from symconv.errors import SymconvError


def _form(name: str) -> Any:
    @singledispatch
    def form(record: object, *arguments: object, **options: object) -> object:
        import_module("symconv.reports")  # a record that was unpickled has not loaded them
        if (report := form.dispatch(type(record))) is form.dispatch(object):
            raise SymconvError(f"a {type(record).__name__} has no {name}.")
        return report(record, *arguments, **options)

    return form


as_text = _form("text")
as_table = _form("table")
as_html = _form("HTML")
as_latex = _form("LaTeX")
as_code = _form("code")
as_data = _form("plain data")
plot = _form("plot")
save = _form("file format")


class _Loaders(dict[type, Any]):
    """The one form that makes a record: ``load(kind, path)`` reads what :func:`save` wrote."""

    def register(self, kind: type) -> Any:
        return partial(self.setdefault, kind)

    def __call__(self, kind: type, path: object) -> Any:
        import_module("symconv.reports")
        return next(self[base] for base in kind.__mro__ if base in self)(path)


load = _Loaders()
