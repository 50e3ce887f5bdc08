"""A stream as text, HTML and plain data."""

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.tables import html_table, text_table
from symconv.streams.record import Stream


@display.as_text.register
def _text(stream: Stream) -> str:
    return f"{_headline(stream)}\n{text_table(_rows(stream))}"


@display.as_html.register
def _html(stream: Stream) -> str:
    return html_table(_rows(stream), caption=_headline(stream))


@display.as_data.register
def _data(stream: Stream) -> dict[str, object]:
    shape = stream.shape
    listed = {name: list(own) for name, own in shape.items()} if isinstance(shape, dict) else list(shape)
    return {"shape": listed} | {name: getattr(stream, name) for name in ("axis", "latency", "period", "state_size")}


def _headline(stream: Stream) -> str:
    return f"Chunks like {shape_text(stream.shape)} along axis {stream.axis} give the output of one whole call."


def _rows(stream: Stream) -> list[tuple[str, str]]:
    return [
        ("Latency", _counted(stream.latency, "sample")),
        ("Period", _counted(stream.period, "sample")),
        ("State", "grows with time" if stream.state_size is None else _counted(stream.state_size, "value")),
    ]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
