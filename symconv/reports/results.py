"""A result as text, HTML and plain data: the answer first, then the cause, then the fix."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral

from symconv import display
from symconv.arguments import shape_text
from symconv.proofs.question import UsersShape
from symconv.reports.tables import html_table
from symconv.results import Repair, Result
from symconv.sizes.shapes import leaves_sides_open

_WIDTH, _LABEL = 100, 9
_MOST_SHOWN = 16  # channels of a permutation


def explanation(result: Result) -> list[tuple[str, str]]:
    """The label and the text of each paragraph. One that goes on from the last has no label."""
    witness = result.counterexample
    where = f"at {shape_text(result.shape)}" if result.shape else "on the infinite grid" * result.infinite
    claim = result.claim.describe(witness.symmetry if witness else None, where)
    opening = {"proved": "", "refuted": "not ", "unknown": "may or may not be "}[result.verdict]
    rows = [(result.verdict.capitalize(), f"{opening}{claim}.")]
    rows += [(label, text) for label, text in result.findings if label != "Witness"]
    if witness is not None:
        rows.insert(len(rows) - result.infinite, ("Witness", witness.describe()))
    for element, sources in itertools.islice((result.channel_map or {}).items(), 7):
        shown = ", ".join([*map(str, sources[:_MOST_SHOWN]), *["..."] * (len(sources) > _MOST_SHOWN)])
        rows.append(("Order", f"after {element.describe()}, the channels are the former ({shown})."))
    if sizes := result.size_search.at_hand:
        rows.append(("Sizes", f"it is proved at {sizes}."))
    cheap = result.repair_search.cheap
    rows += [("Fix", text) for text in _fixes(cheap.found)]
    rows += [("Fix", "result.repairs also tries changes that take longer to prove.")] * (not cheap.is_complete)
    labels = [None, *(label for label, _ in rows)]
    return [("" if label == before else label, text) for before, (label, text) in zip(labels, rows, strict=False)]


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
    paragraphs = (
        textwrap.fill(
            text,
            _WIDTH,
            initial_indent=(label and f"{label}:").ljust(_LABEL),
            subsequent_indent=" " * _LABEL,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in explanation(result)
    )
    return "\n".join(paragraphs)


@display.as_html.register
def as_html(result: Result) -> str:
    return html_table(explanation(result))


def _shape_data(shape: UsersShape) -> object:
    if isinstance(shape, Mapping):
        return {name: _shape_data(own) for name, own in shape.items()}
    return shape and [
        side if side is None else int(side) if isinstance(side, Integral) else str(side) for side in shape
    ]


@display.as_data.register
def as_data(result: Result) -> dict[str, object]:
    proof, witness, channels = result.proof, result.counterexample, result.channel_map
    return {
        "verdict": result.verdict,
        "claim": repr(result.claim),
        "shape": _shape_data(result.shape),
        "sizes": result.sizes.to_dict() if leaves_sides_open(result.shape) else None,
        "reason": result.reason,
        "culprit": result.culprit,
        "offenders": list(result.offenders),
        "empty": result.empty,
        "output": result.output,
        "trial": result.trial,
        "proof": proof and {"all_weights": proof.all_weights},
        "counterexample": witness and witness.to_dict(),
        "channel_map": channels and {repr(element): list(sources) for element, sources in channels.items()},
        "repairs": [
            {
                "kind": repair.kind,
                "description": repair.description,
                "shape": _shape_data(repair.shape),
                "property": repr(repair.property),
            }
            for repair in result.repairs
        ],
    }
