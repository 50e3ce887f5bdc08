"""Joins what the prover and the search found into a result."""

from functools import partial

from symconv.claims.symmetries import Rotate, Translation
from symconv.counterexamples.counterexample import Counterexample
from symconv.counterexamples.options import SearchOptions
from symconv.errors import CannotRun
from symconv.geometry.analysis import geometry_of
from symconv.graph.primitives import Reduce
from symconv.graph.weights import Symbolic
from symconv.layers.base import Layer
from symconv.proofs.attempt import Failure, Success, attempt, attempt_case
from symconv.proofs.checker.settings import cases_of
from symconv.proofs.question import Question
from symconv.repairs import find_repairs
from symconv.results import Result
from symconv.wording import listed

_CAUSES_SPELLED_OUT = 3


def by_proof(question: Question) -> Result:
    outcome = attempt(question, thorough=True)
    if isinstance(outcome, Success):
        return _proved(question, outcome)
    hint = [] if outcome.empty else [("Next", "check() also searches for a counterexample.")]
    return _unproved(question, outcome, hint)


def by_proof_or_search(question: Question, options: SearchOptions) -> Result:
    outcome = attempt(question, thorough=True)
    if isinstance(outcome, Success):
        return _proved(question, outcome)
    if outcome.empty and not outcome.faults:
        return _unproved(question, outcome, [])
    try:
        return by_search(question, options, outcome)
    except CannotRun as error:
        return _unproved(question, outcome, [("Search", f"there was none. {error}")])


def by_search(question: Question, options: SearchOptions, failure: Failure | None = None) -> Result:
    from symconv.counterexamples.search import find_counterexample  # Hypothesis loads only for a search

    model, claim, shape, _ = question
    if question.graph is not None:
        cases_of(claim, question.graph)
    suspect = failure.case.element if failure and failure.case else None
    outcome = find_counterexample(model, claim, shape, options, suspect)
    witness = outcome.counterexample
    if witness is None:
        return _unproved(
            question, failure, [("Search", outcome.reason[:1].lower() + outcome.reason[1:])], empty=outcome.empty
        )
    failure = _diagnosis(question, witness, failure)
    if failure is None:
        clash = f"it found {witness.describe()} Yet the prover proves that case, so one of them is at fault."
        return _unproved(question, None, [("Search", f"{clash} Please report this model.")])
    hint = [("Note", 'the outputs agree up to a permutation of the channels; channels="any" allows for that.')]
    return _unproved(question, failure, hint * outcome.permutes_channels, witness)


def _diagnosis(question: Question, witness: Counterexample, failure: Failure | None) -> Failure | None:
    """Why the witness's own element fails, or ``None`` if the prover proves it after all."""
    graph, element = question.graph, witness.symmetry
    if graph is None or isinstance(element, Rotate):
        return Failure(None)
    cases = cases_of(question.claim, graph)
    if isinstance(element, Translation):
        case = cases[0]._replace(element=element)
    else:
        rank = len(graph.input_layout.shape)
        case = next((c for c in cases if _motion(c.element, rank) == _motion(element, rank)), cases[0])
    if failure is not None and failure.case == case:
        return failure
    outcome = attempt_case(question, case)
    return outcome if isinstance(outcome, Failure) else None


def _motion(element: object, rank: int) -> object:
    return element.motion(rank) if hasattr(element, "motion") else element


def _proved(question: Question, success: Success) -> Result:
    scope = "every input, in exact arithmetic"
    if success.proof.all_weights and Symbolic in success.weights:
        scope = "every input and all values of the symbols in its weights, in exact arithmetic"
    elif success.proof.all_weights and success.weights:
        scope = "every input and all weights, in exact arithmetic, so it survives training"
    elif success.weights:
        scope += ", but for these weights alone"
    findings = [("Scope", f"it holds for {scope}.")]
    source = question.model.source
    if symbols := sorted(map(str, source.size_symbols() if isinstance(source, Layer) else ())):
        findings.append(("Scope", f"it covers every value of {', '.join(symbols)}."))
    if infinite := _is_infinite(question):
        findings.append(("Scope", "padding and image size are left out; give a shape to include them."))
    claim, shape = question.claim, question.shape
    return Result(
        "proved", claim, shape, tuple(findings), infinite, proof=success.proof, channel_map=success.channel_map
    )


def _unproved(
    question: Question,
    failure: Failure | None,
    notes: list[tuple[str, str]],
    witness: Counterexample | None = None,
    *,
    empty: bool = False,
) -> Result:
    label = "Cause" if witness else "Proof"
    causes, others = failure.causes(_CAUSES_SPELLED_OUT) if failure else ([], ())
    findings = [(label, text) for text in causes if text]
    if others:
        findings.append(("Also", f"{'it also breaks' if witness else 'it would also stop'} at {listed(others, 6)}."))
    if failure and (period := _period_left_unsaid(question, failure)):
        findings.append(("Period", f"its feature maps move by whole pixels under multiples of {period} alone."))
    if witness and not findings:
        findings.append(("Witness", witness.describe()))
    if (infinite := _is_infinite(question)) and witness:
        notes = [*notes, ("Scope", "padding and image size are left out.")]
    return Result(
        "refuted" if witness else "unknown",
        question.claim,
        question.shape,
        (*findings, *notes),
        infinite,
        failure.offenders if failure else (),
        counterexample=witness,
        empty=not witness and (empty or bool(failure and failure.empty)),
        _find_repairs=partial(find_repairs, question, failure)
        if failure and failure.derivation and not failure.only
        else tuple,
    )


def _period_left_unsaid(question: Question, failure: Failure) -> str | None:
    """The period that a shift missed, where a global layer keeps any repair from telling it."""
    graph, kinds = question.graph, {fault.kind for fault in failure.faults}
    if (
        graph is None
        or failure.case is None
        or "stride" not in kinds
        or not isinstance(failure.case.element, Translation)
    ):
        return None
    if graph.opaque or graph.infinite or not any(isinstance(node.op, Reduce) for node in graph.nodes):
        return None
    periods = geometry_of(question.model, question.shape).period
    return None if None in periods else f"({', '.join(map(str, periods))})"


def _is_infinite(question: Question) -> bool:
    return question.graph is not None and question.graph.infinite
