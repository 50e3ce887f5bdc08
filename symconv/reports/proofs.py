"""A proof as text and as LaTeX."""

from collections.abc import Iterator

from symconv import display
from symconv.proofs.proof import Proof
from symconv.proofs.steps import Section, Words, as_text
from symconv.reports.latex import typeset_sections
from symconv.reports.paragraphs import WIDTH, lines_of

_REASON = 56  # the column at which a short reason follows its equation


@display.as_text.register
def _as_text(proof: Proof) -> str:
    return "\n\n".join("\n".join(_lines(section)) for section in proof.sections)


def _lines(section: Section) -> Iterator[str]:
    yield from _paragraph((section.heading, " ", *section.words), "")
    previous, margin = None, ""
    for step in section.steps:
        left, right = step.equation.args
        start = margin
        if left != previous:
            start = f"  {left}"
            margin = " " * len(start)
            if len(start) > WIDTH // 3:
                yield start
                start = margin = "   "
        line, previous = f"{start} = {right}", right
        if len(line) < _REASON and _REASON + len(step.reason) <= WIDTH:
            yield line.ljust(_REASON) + step.reason
        else:
            yield line
            yield from _paragraph(("[", *step.justification, "]"), margin + " " * 5)


def _paragraph(words: Words, indent: str) -> Iterator[str]:
    return (indent + "".join(map(as_text, line)) for line in lines_of(words, WIDTH - len(indent)))


@display.as_latex.register
def _as_latex(proof: Proof) -> str:
    return typeset_sections(proof.sections)
