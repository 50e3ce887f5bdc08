"""Tables as aligned text and as HTML. Cells are always text, whatever they contain."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import TypeVar

from symconv import display

Rows = Sequence[Sequence[str]]
_Record = TypeVar("_Record")


def register_summary(
    kind: type[_Record], headline: Callable[[_Record], str], rows: Callable[[_Record], Iterable[Sequence[str]]]
) -> None:
    """Make a headline over a table the text and the HTML of a ``kind`` of record."""
    display.as_text.register(kind, lambda record: f"{headline(record)}\n{text_table([*rows(record)])}")
    display.as_html.register(kind, lambda record: html_table([*rows(record)], caption=headline(record)))


def text_table(rows: Rows) -> str:
    """Rows of equal length, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def html_table(rows: Rows, *, caption: str = "", header: bool = False) -> str:
    """Rows as a table, whose first row holds the headings if ``header`` is true, and whose first column otherwise."""
    lines = [f'<caption style="text-align:left">{escape(caption)}</caption>'] if caption else []
    for number, row in enumerate(rows):
        tags = ("th" if (number if header else column) == 0 else "td" for column in range(len(row)))
        cells = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for tag, cell in zip(tags, row, strict=True))
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return f"<table>{''.join(lines)}</table>"


def folded(title: str, html: str) -> str:
    """``html`` under a ``title`` that opens it."""
    return f"<details><summary>{escape(title)}</summary>{html}</details>"
