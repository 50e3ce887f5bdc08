"""The forms that a record can take. A record asks for one here, and never learns which report answers.

Each form is a generic function. The modules of ``symconv.reports`` register with them, as plug-ins do::

    @display.as_text.register
    def _(plan: TilePlan) -> str: ...
"""

from collections.abc import Callable
from functools import partial, singledispatch
from importlib import import_module
from typing import Any, Generic, NoReturn, TypeVar, cast

from symconv.errors import SymconvError

_Made = TypeVar("_Made")
_Record = TypeVar("_Record")


class Form(Generic[_Made]):
    """A function of any record for which a report has registered, by the annotation of its first argument."""

    def __init__(self, name: str) -> None:
        def missing(record: object, *_: object, **__: object) -> NoReturn:
            raise SymconvError(f"a {type(record).__name__} has no {name}.")

        self._reports = singledispatch(cast(Callable[..., _Made], missing))
        self.register = self._reports.register

    def __call__(self, record: object, *arguments: object, **options: object) -> _Made:
        import_module("symconv.reports").load_for(type(record))
        return self._reports(record, *arguments, **options)


as_text = Form[str]("text")
as_table = Form[str]("table")
as_html = Form[str]("HTML")
as_latex = Form[str]("LaTeX")
as_code = Form[str]("code")
as_data = Form[dict[str, Any]]("plain data")
plot = Form[Any]("plot")  # Matplotlib's axes, or an array of them
save = Form[None]("file format")


class _Loaders(dict[type, Callable[..., object]]):
    """The one form that makes a record: ``load(kind, path)`` reads what :func:`save` wrote."""

    def register(self, kind: type) -> Callable[[Callable[..., object]], Callable[..., object]]:
        return partial(self.setdefault, kind)

    def __call__(self, kind: type[_Record], path: object) -> _Record:
        import_module("symconv.reports").load_for(kind)
        return cast(_Record, next(self[base] for base in kind.__mro__ if base in self)(path))


load = _Loaders()
