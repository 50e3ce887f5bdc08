"""A stream as text, HTML and plain data."""

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.data import fields
from symconv.reports.tables import register_summary
from symconv.streams.record import Stream
from symconv.wording import plural, samples_text


@display.as_data.register
def _data(stream: Stream) -> dict[str, object]:
    return fields(stream, "shape", "axis", "latency", "period", "state_size")


def _headline(stream: Stream) -> str:
    return f"Chunks like {shape_text(stream.shape)} along axis {stream.axis} give the output of one whole call."


def _rows(stream: Stream) -> list[tuple[str, str]]:
    size = stream.state_size
    return [
        ("Latency", samples_text(stream.latency)),
        ("Period", samples_text(stream.period)),
        ("State", "grows with time" if size is None else f"{size:,} {plural('value', size)}"),
    ]


register_summary(Stream, _headline, _rows)
