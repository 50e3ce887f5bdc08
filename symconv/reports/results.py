"""A result as text, HTML and plain data: the answer first, then the cause, then the fix."""

import itertools
from collections.abc import Iterator, Sequence

from symconv import display
from symconv.arguments import shape_text
from symconv.reports.data import fields, plain
from symconv.reports.paragraphs import labelled
from symconv.reports.tables import html_table
from symconv.results import Repair, Result
from symconv.sizes.shapes import leaves_sides_open

_MARGIN = len("Refuted: ")
_MOST_ELEMENTS, _MOST_CHANNELS = 7, 16  # of a group, and of each one's permutation


def explanation(result: Result) -> list[tuple[str, str]]:
    """The label and the text of each paragraph. One that goes on from the last has no label."""
    witness = result.counterexample
    claim = result.claim.describe(witness.symmetry if witness else None, _where(result))
    opening = {"proved": "", "refuted": "not ", "unknown": "may or may not be "}[result.verdict]
    rows = [(result.verdict.capitalize(), f"{opening}{claim}.")]
    rows += [(label, text) for label, text in result.findings if label != "Witness"]
    if witness is not None:
        # On the infinite grid the last finding is the scope, which is about the witness too.
        rows.insert(-1 if result.infinite else len(rows), ("Witness", witness.describe()))
    for element, sources in itertools.islice((result.channel_map or {}).items(), _MOST_ELEMENTS):
        shown = ", ".join(map(str, sources[:_MOST_CHANNELS])) + (", ..." if len(sources) > _MOST_CHANNELS else "")
        rows.append(("Order", f"after {element.describe()}, the channels are the former ({shown})."))
    if sizes := result.size_search.at_hand:
        rows.append(("Sizes", f"it is proved at {sizes}."))
    cheap = result.repair_search.cheap
    rows += [("Fix", text) for text in _fixes(cheap.found)]
    if not cheap.is_complete:
        start = "" if cheap.found else "none was found quickly; "
        rows.append(("Fix", f"{start}result.repairs also tries changes that take longer to prove."))
    labels = [None, *(label for label, _ in rows)]
    return [("" if label == before else label, text) for before, (label, text) in zip(labels, rows, strict=False)]


def _where(result: Result) -> str:
    if not result.shape:
        return "on the infinite grid" if result.infinite else ""
    return f"at {'every size of the form ' if leaves_sides_open(result.shape) else ''}{shape_text(result.shape)}"


def _fixes(repairs: Sequence[Repair]) -> Iterator[str]:
    """Repairs that differ only in their size share a sentence."""
    for (kind, start), group in itertools.groupby(repairs, lambda r: (r.kind, r.description.partition(" at ")[0])):
        members = list(group)
        if len(members) > 1 and kind.endswith("size"):
            sizes = " and at ".join(shape_text(repair.proof.shape or ()) for repair in members)
            yield f"{start} at {sizes}, the nearest sizes that work."
        else:
            yield from (repair.description for repair in members)


@display.as_text.register
def as_text(result: Result) -> str:
    return "\n".join(labelled(label and f"{label}:", text, _MARGIN) for label, text in explanation(result))


@display.as_html.register
def as_html(result: Result) -> str:
    return html_table(explanation(result))


@display.as_data.register
def as_data(result: Result) -> dict[str, object]:
    proof, witness, channels = result.proof, result.counterexample, result.channel_map
    return {
        "verdict": result.verdict,
        "claim": repr(result.claim),
        "shape": plain(result.shape),
        "sizes": result.sizes.to_dict() if leaves_sides_open(result.shape) else None,
        **fields(result, "reason", "culprit", "offenders", "empty", "output", "trial"),
        "proof": proof and {"all_weights": proof.all_weights},
        "counterexample": witness and witness.to_dict(),
        "channel_map": channels and {repr(element): list(sources) for element, sources in channels.items()},
        "repairs": [
            {
                "kind": repair.kind,
                "description": repair.description,
                "shape": plain(repair.shape),
                "property": repr(repair.property),
            }
            for repair in result.repairs
        ],
    }
