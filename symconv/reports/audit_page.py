"""An audit as one HTML page: the answers, then the geometry, then each claim. It has no script, and loads nothing."""

import re
from collections.abc import Iterator
from html import escape
from importlib.resources import files

from symconv import display
from symconv.auditing.record import Answer, Audit
from symconv.counterexamples.witness.counterexample import Counterexample
from symconv.geometry.record import Geometry
from symconv.measuring.record import Measurement
from symconv.reports import geometry as geometry_report
from symconv.reports import measurement as measurement_report
from symconv.reports.audit import Reply, overview, reason
from symconv.reports.files import written_whole
from symconv.reports.plots.embedding import missing_extra, pictures
from symconv.reports.plots.measurement import worth_showing
from symconv.reports.results import explanation
from symconv.reports.tables import Rows, folded, html_table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MEANINGS = {
    "Measured": "found by running it, so it may read further on other inputs",
    "Stride": "input positions for each output position",
    "Period": "the least shift of the input that moves the output by whole positions",
    "Receptive field": "the widest span of input that one output reads",
    "Windows alone": "the same, without the layers that read everything",
    "Context": "the input that a tile or a chunk needs before and after it",
    "Lookahead": "how far an output reads past the start of its frame",
    "Latency": "how far it reads past the end of its frame; 0 is causal",
    "Offset": "how far off centre an output reads",
    "Mirror sizes": "the sides at which the output's grid is centred on the input's",
    "Mirror offset": "how far mirroring the input displaces that grid",
    "Spoiled": "outputs that rely on what is made up beyond the edge",
    "Global layers": "those that read the whole input",
}
_HOW_TO_READ = {
    Reply.YES: "is a proof, in exact arithmetic, of the claim as it is stated.",
    Reply.NO: "comes with a witness: an input on which the model was run and broke the claim. It is shrunk to be "
    "simple, so its gap may be tiny. Give --images to see how large the gap is on your own data.",
    Reply.SEEMS_SO: "means that a search found no such input. That is no proof.",
    Reply.NOT_KNOWN: "means that the claim could be neither proved nor put to the test.",
    Reply.NOT_RUN: "means that checking the claim ended in an error.",
}


@display.save.register
def _save(audit: Audit, path: object) -> None:
    content = page(audit).encode("utf-8", "backslashreplace")
    with written_whole(path) as file:
        file.write(content)


@display.as_html.register
def _in_a_notebook(audit: Audit) -> str:
    rows = [(Reply.to(answer).word, answer.question, reason(answer)) for answer in audit.answers]
    return html_table(rows, caption=f"{audit.name}: {' '.join(overview(audit))}")


def page(audit: Audit) -> str:
    """The whole document. Every text that is not ours goes through ``escape``."""
    style = files(__package__).joinpath("audit_page.css").read_text("utf-8")
    title = escape(f"Audit of {audit.name}")
    claims = (part for number, answer in enumerate(audit.answers, 1) for part in _claim(number, answer))
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<main>\n<h1>{title}</h1>",
        *_answers(audit),
        *_geometries(audit),
        "<h2>Claims</h2>",
        *claims,
        *_how_to_read(audit),
        "</main>\n<footer>Written by symconv audit.</footer>\n</body>\n</html>\n",
    ]
    return "\n".join(parts)


def _answers(audit: Audit) -> Iterator[str]:
    yield f'<p class="lead">{escape(" ".join(overview(audit)))}</p>\n<ol class="answers">'
    for number, answer in enumerate(audit.answers, 1):
        link = f'<a href="#claim-{number}">{escape(answer.question)}</a>'
        yield f"<li>{_badge(Reply.to(answer))}<div>{link}<p>{escape(reason(answer))}</p></div></li>"
    yield "</ol>"
    if missing := missing_extra():
        yield _note(f"There are no pictures: {missing}")


def _geometries(audit: Audit) -> Iterator[str]:
    yield "<h2>Geometry</h2>"
    if audit.geometry_note:
        yield _note(audit.geometry_note)
    for name, geometry in audit.geometries.items():
        if name:
            yield f"<h3>Output {escape(repr(name))}</h3>"
        yield from _geometry(geometry)


def _geometry(geometry: Geometry) -> Iterator[str]:
    yield f"<p>{escape(geometry_report.headline(geometry))}</p>"
    yield _terms([*geometry_report.summary(geometry)], _MEANINGS)
    is_line = len(geometry.sides) == 1
    yield pictures(geometry.plot, 2, (5.2, 1.9) if is_line else (4.6, 4.9), "wide")
    if geometry.layers:
        yield folded("Layer by layer", _scrolling(html_table(geometry_report.layer_rows(geometry), header=True)))


def _claim(number: int, answer: Answer) -> Iterator[str]:
    yield f'<section id="claim-{number}">\n<h3>{_badge(Reply.to(answer))}<span>{escape(answer.question)}</span></h3>'
    result, failures = answer.result, answer.failures
    rows = [("Error", failures["result"])] if result is None else explanation(result)
    if answer.sizes is not None:
        rows.append(("Sizes", f"it is proved at {answer.sizes}."))
    rows += [
        (label, failures[name])
        for name, label in (("sizes", "Sizes"), ("measurement", "Not measured"))
        if name in failures
    ]
    yield _terms(rows)
    if result is not None and result.counterexample is not None:
        yield _witness(result.counterexample)
    if answer.measurement is not None:
        yield from _measurement(answer.measurement)
    yield folded("Ask this in Python", f"<pre><code>{escape(_call(answer))}</code></pre>")
    yield "</section>"


def _witness(found: Counterexample) -> str:
    count = 2 * len(found.inputs()) + 3
    if len(found.inputs()[0].spatial) == 1:
        return pictures(found.plot, count, (5.2, 1.5), "wide")
    return pictures(found.plot, count, (2.5, 2.3), "small")


def _measurement(found: Measurement) -> Iterator[str]:
    yield f"<h4>On your own data</h4>\n<p>{escape(measurement_report.headline(found))}</p>"
    yield _terms([*measurement_report.summary(found)])
    table = found.layer_table.made
    if found.error and table is not None and (shown := worth_showing(found)):
        yield pictures(lambda axes: found.plot(axes, show=shown), len(shown), (4.6, 3.6), "wide")
    if table is not None and table.rows:
        yield folded("The error after each layer", _scrolling(measurement_report.layers_html(table)))


def _call(answer: Answer) -> str:
    claim = re.sub(r"\b(?=[A-Z]\w*\()", "sc.", repr(answer.claim))
    if (stride := getattr(answer.claim, "stride", None)) is not None:
        claim = claim.replace("stride=...", f"stride={tuple(map(float, stride))}")
    options = (f"{name}={'...' if name == 'inputs' else repr(value)}" for name, value in answer.options.items())
    arguments = ", ".join(["model, claim", str(answer.shape), *options])
    return f"import symconv as sc\n\nclaim = {claim}\nresult = sc.check({arguments})"


def _how_to_read(audit: Audit) -> Iterator[str]:
    yield '<h2>How to read this</h2>\n<ul class="answers">'
    for reply in filter(set(map(Reply.to, audit.answers)).__contains__, Reply):
        yield f"<li>{_badge(reply)}<div>{escape(_HOW_TO_READ[reply])}</div></li>"
    yield "</ul>\n<p>A “No” is not a bug by itself: few models keep all of these, and some are not meant to.</p>"


def _badge(reply: Reply) -> str:
    return f'<b class="reply {reply.name.lower()}">{reply.word}</b>'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _terms(rows: Rows, meanings: dict[str, str] | None = None) -> str:
    """Labels and their texts. A text without a label goes on from the one before."""
    items = []
    for label, text in rows:
        meaning = f"<small>{meanings[label]}</small>" if meanings and label in meanings else ""
        if label:
            items.append(f"<dt>{escape(label)}</dt>")
        items.append(f"<dd>{escape(text)}{meaning}</dd>")
    return f"<dl>{''.join(items)}</dl>"


def _scrolling(table: str) -> str:
    return f'<div class="scrolling" tabindex="0">{table}</div>'
