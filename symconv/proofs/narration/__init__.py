"""Writes what the checker accepted as a proof that a student can read::

    Claim        the model is equivariant to a shift by 4
    Letters      X_0 is the input, a prime marks the run on the moved input, ...
    Lemma 1      for a convolution of size 3 and stride 2: if X'[i] = X[i - 4], then Y'[i] = Y[i - 2]
    Proof        X'_0[i] = X_0[i - 4], and by lemma 1, X'_1[i] = X_1[i - 2]
    Conclusion

- A :class:`~passages.Passage` is one line of the proof: a window with the padding before it, or any other operation.
- ``own_lemmas`` derives each lemma anew with the model's own numbers, and has SymPy check its steps. The *general*
  proof cites the checker's own lemmas instead, with every parameter a symbol, and leaves nothing out.
- ``derivations`` writes the lines, and ``kernels`` the step that compares a kernel with its turned copy.
- A :class:`~telling.Telling` gathers the lemmas and the letters that the lines use. ``notation`` has the symbols.

Another kind of argument than a derivation registers with :func:`sections_of`, as ``causality`` does.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import singledispatch

import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.relations import Relation
from symconv.proofs.checker.replay import Argument, Bounded, Derivation, WrittenOut
from symconv.proofs.narration.causality import causality_sections
from symconv.proofs.narration.derivations import derivation_sections
from symconv.proofs.narration.notation import with_letters
from symconv.proofs.narration.telling import Telling
from symconv.proofs.question import Question
from symconv.proofs.steps import Section, Step, Words, equation


@singledispatch
def sections_of(argument: object, telling: Telling) -> Iterable[Section]:
    """The part of a proof that tells one argument. Sections of one heading that follow each other are joined."""
    raise NotImplementedError(type(argument))


sections_of.register(Derivation, derivation_sections)
sections_of.register(Bounded, causality_sections)


@sections_of.register
def _written_out(argument: WrittenOut, telling: Telling) -> Iterable[Section]:
    f, g, x = sp.Function("f"), sp.Function("g"), sp.Symbol("x")
    statement = equation(f(g(x)), g(f(x)) if argument.goal.relation.follows else f(x))
    words = (
        "No chain of lemmas shows this, but the image is small. So both sides were written out pixel by pixel, as "
        "polynomials with exact coefficients in the pixels and in functions of them."
    )
    rule = f"for {argument.goal.relation.element.describe()}, they have the same terms at every compared position"
    yield Section("Proof.", (words,), (Step(rule, statement),))


def narrate(question: Question, arguments: Sequence[Argument], *, general: bool = False) -> tuple[Section, ...]:
    telling = Telling(general, len(arguments))
    proofs = _joined(section for argument in arguments for section in sections_of(argument, telling))
    shape = question.users_shape
    claim = question.claim.describe(None, f"at {shape_text(shape)}" if shape else "on the infinite grid")
    is_weighted = any(own.learned for graph in question.graphs.values() for x in graph.nodes for own in x.weights())
    scope = "for every input"
    if any(argument.reads_weights for argument in arguments):
        scope += ", with its present weights"
    elif is_weighted:
        scope += " and all values of its weights"
    sections = (
        Section("Claim.", (f"The model is {claim}.", *_in_symbols(arguments[0].goal.relation))),
        *([Section("Letters.", telling.legend)] if telling.legend else []),
        *telling.lemma_sections,
        *proofs,
        Section("Conclusion.", (*telling.findings, f"So the model is {claim}, {scope}.")),
    )
    return tuple(
        section._replace(steps=tuple(replace(step, part=section.heading) for step in section.steps))
        for section in sections
    )


def _in_symbols(relation: Relation) -> Words:
    if not relation.moves_pixels:
        return ()
    f, g, x = sp.Function("f"), sp.Function("g"), sp.Symbol("x")
    statement = equation(f(g(x)), g(f(x)) if relation.follows else f(x))
    return with_letters(" That is, ", statement, " for every $x$, where $f$ is the model and $g$ the transformation.")


def _joined(sections: Iterable[Section]) -> list[Section]:
    joined: list[Section] = []
    for section in sections:
        if joined and joined[-1][:2] == section[:2]:
            joined[-1] = section._replace(steps=joined[-1].steps + section.steps)
        else:
            joined.append(section)
    return joined
