"""An audit's answers in plain words, and as plain data."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum

from symconv import display
from symconv.arguments import shape_text
from symconv.auditing.outlines import Kind
from symconv.auditing.record import Answer, Audit
from symconv.geometry.record import Geometry
from symconv.reports.geometry import unit_of
from symconv.reports.measurement import share
from symconv.reports.paragraphs import labelled
from symconv.results import Result
from symconv.wording import joined, listed, plural, samples_text

_GIVES = {Kind.CLASSIFIER: "scores for the input as a whole", Kind.IMAGE: "an image", Kind.SIGNAL: "a signal"}


class Reply(Enum):
    """An answer in a word or two, and what a tally calls it."""

    YES = "Yes", "proved"
    NO = "No", "refuted"
    SEEMS_SO = "Seems so", "searched without a counterexample"
    NOT_KNOWN = "Not known", "left open"
    NOT_RUN = "Not run", "not run"

    def __init__(self, word: str, tallied: str) -> None:
        self.word, self.tallied = word, tallied

    @classmethod
    def to(cls, answer: Answer) -> "Reply":
        if (result := answer.result) is None:
            return cls.NOT_RUN
        if result.verdict != "unknown":
            return cls.YES if result.verdict == "proved" else cls.NO
        return cls.SEEMS_SO if _was_searched(result) else cls.NOT_KNOWN


def _was_searched(result: Result) -> bool:
    return any(label == "Search" and text.startswith("no counterexample") for label, text in result.findings)


def overview(audit: Audit) -> Iterator[str]:
    """What the model is, in a few sentences."""
    usual = " (a usual shape, since none was given)" if audit.is_shape_usual else ""
    takes = (
        samples_text(audit.shape[0])
        if isinstance(audit.shape, tuple) and not audit.shape[1:]
        else shape_text(audit.shape or ())
    )
    yield f"It takes {takes}{usual}, and returns {joined([_GIVES[k] for k in audit.kinds])}."
    if len(audit.geometries) == 1:
        yield from _reach(*audit.geometries.values())
    counts = Counter(map(Reply.to, audit.answers))
    if tally := [f"{counts[reply]} {reply.tallied}" for reply in Reply if counts[reply]]:
        yield f"Claims that fit it: {joined(tally)}."


def _reach(geometry: Geometry) -> Iterator[str]:
    fields, unit = geometry.receptive_field, unit_of(geometry)
    each = f"Each {unit} of its last feature map" if geometry.is_classifier else "Each output"
    if None in fields and geometry.measured:
        yield f"{each} reads as far as a probe can see{'' if set(fields) == {None} else ' along some axis'}."
    elif None in fields:
        through = f", through {listed(geometry.global_layers)}" if geometry.global_layers else ""
        yield f"There is no bound on how far one output reads{through}."
    else:
        span = f"{shape_text(fields)} pixels" if fields[1:] else samples_text(fields[0] or 0, geometry.sample_rate[0])
        if geometry.measured:
            span = f"at least {span}, as measured by running it"
        elif "receptive_field" in geometry.upper_bounds:
            span = f"at most {span}"
        yield f"{each} reads a span of {span}."


def reason(answer: Answer) -> str:
    """Why the reply is what it is, and how much that matters on the user's images."""
    words = [answer.failures["result"]] if answer.result is None else list(_about(answer.result))
    if answer.sizes and Reply.to(answer) is not Reply.YES:
        words.append("It is proved at other sizes.")
    if (found := answer.measurement) is not None:
        words.append(f"On your {plural('input', found.images)} it is off by {share(found.error)}.")
    return " ".join(words)


def _about(result: Result) -> Iterator[str]:
    if result.proof is not None:
        yield f"Proved for every input{' and all weights' if result.proof.all_weights else ', with these weights'}."
    elif result.counterexample is not None:
        where = f", first at {listed([result.culprit])}" if result.culprit else ""
        yield f"Some weights break it{where}." if result.counterexample.weights else f"An input breaks it{where}."
        yield from [text[0].upper() + text[1:] for label, text in result.findings if label == "Seen"][:1]
    elif result.empty:
        yield "There was nothing to compare at this size."
    elif _was_searched(result):
        yield "A search found no input that breaks it, but there is no proof."
    else:
        yield "There is no proof, and it could not be searched."


@display.as_text.register
def _text(audit: Audit) -> str:
    lines = [labelled("", f"{audit.name}: {' '.join(overview(audit))}", 0), ""]
    margin = max(len(reply.word) for reply in Reply) + 2
    for answer in audit.answers:
        unmeasured = f" Not measured: {answer.failures['measurement']}" if "measurement" in answer.failures else ""
        lines.append(labelled(Reply.to(answer).word, answer.question, margin))
        lines.append(labelled("", reason(answer) + unmeasured, margin))
    return "\n".join(lines)


@display.as_data.register
def _data(audit: Audit) -> dict[str, object]:
    return {
        "name": audit.name,
        "shape": audit.shape,
        "kinds": list(map(str, audit.kinds)),
        "geometries": {name: geometry.to_dict() for name, geometry in audit.geometries.items()},
        "geometry_note": audit.geometry_note,
        "answers": list(map(_answer_data, audit.answers)),
    }


def _answer_data(answer: Answer) -> dict[str, object]:
    records = {"result": answer.result, "sizes": answer.sizes, "measurement": answer.measurement}
    data = {name: None if record is None else record.to_dict() for name, record in records.items()}
    return {"question": answer.question, "claim": repr(answer.claim), **data, "failures": dict(answer.failures)}
