"""A proof as text and as LaTeX."""

from itertools import groupby

from symconv import display
from symconv.proofs.proof import Proof
from symconv.proofs.steps import chain_text
from symconv.reports.latex import typeset

_LEGEND = (
    "A prime marks the run on the moved input. In a lemma, a layer maps X to Y with the kernel K of size k, the stride "
    "s, the dilation d and the padding p; its input moves by t, and its output by u. After the lemmas, the subscript "
    "of X counts the model's operations."
)


@display.as_text.register
def _as_text(proof: Proof) -> str:
    parts = groupby(proof.steps, lambda step: step.part)
    return "\n".join(line for part, steps in parts for line in (part, *chain_text(steps)))


@display.as_latex.register
def _as_latex(proof: Proof) -> str:
    return typeset(proof.steps, _LEGEND)
