"""Joins what the prover and the search found into a result."""

from collections.abc import Iterator
from dataclasses import replace

from symconv.claims.relations import Relation
from symconv.counterexamples.options import SearchOptions
from symconv.counterexamples.witness.counterexample import Counterexample
from symconv.errors import CannotRun
from symconv.graph.attention import assumptions
from symconv.graph.primitives import Reduce
from symconv.graph.weights import Symbolic
from symconv.proofs.attempt import Success, attempt, attempt_relation
from symconv.proofs.blame.failure import Failure
from symconv.proofs.checker.faults import FaultKind
from symconv.proofs.question import Question
from symconv.results import Finding, KnownRepairs, Result
from symconv.wording import joined, listed

_CAUSES_SPELLED_OUT = 3


def by_proof(question: Question) -> Result:
    question.check_output_can_follow()
    outcome = attempt(question, thorough=True)
    if isinstance(outcome, Success):
        return as_result(question, outcome)
    hint = Finding("Next", "check() also searches for a counterexample.")
    return _unproved(question, outcome, [] if outcome.empty else [hint])


def by_proof_or_search(question: Question, options: SearchOptions) -> Result:
    question.check_output_can_follow()
    outcome = attempt(question, thorough=True)
    if isinstance(outcome, Success):
        proved = as_result(question, outcome)
        return _after_a_trial(question, proved, options) if question.runs_own_code else proved
    try:
        return _searched(question, options, outcome)
    except CannotRun as error:
        return _unproved(question, outcome, [Finding("Search", f"there was none. {error}")])


def by_search(question: Question, options: SearchOptions) -> Result:
    question.check_output_can_follow()
    return _searched(question, options, None)


def _after_a_trial(question: Question, proved: Result, options: SearchOptions) -> Result:
    """A proof is about the trace, so hold that against the model itself, as the test that people write does."""
    from symconv.counterexamples.ordinary import is_costly, ordinary_trial  # layers need none of this

    def noting(words: str, *, ran: bool = False) -> Result:
        return replace(proved, findings=(*proved.findings, Finding("Trial", words)), trial=ran)

    if any(is_costly(graph) for model in question.models for graph in model.graphs(question.shape).values()):
        return noting("the model itself was not run, which would be costly at this size.")
    for name, part in question.per_output().items():
        assert part.shape is not None  # code runs on finite arrays
        try:
            outcome = ordinary_trial(part.model, part.claim, part.shape, options)
        except CannotRun as error:
            return noting(f"the model itself was not run. {error}")
        if outcome.counterexample is not None:
            why = "its trace keeps the claim, but the model computes something else when it runs on real numbers."
            return replace(_unproved(question, Failure(note=why, output=name), [], outcome.counterexample), trial=True)
        if outcome.empty:
            return noting(f"it ran on the model itself, but told nothing. {outcome.reason}")
    return noting("the model itself agrees on one random input.", ran=True)


def _searched(question: Question, options: SearchOptions, first: Failure | None) -> Result:
    """The first refutation among the outputs, or else the most telling "unknown". ``first`` is the prover's word."""
    parts, unknown = question.per_output(), []
    for name in sorted(parts, key=lambda name: first is None or name != first.output):
        failure = first
        if first is not None and name != first.output:
            if isinstance(outcome := attempt(parts[name]), Success):
                continue
            failure = replace(outcome, output=name)
        result = _one_output_searched(question, name, parts[name], options, failure)
        if result.verdict == "refuted":
            return result
        unknown.append(result)
    return next((result for result in unknown if result.empty), unknown[0])


def _one_output_searched(
    question: Question, name: str, part: Question, options: SearchOptions, failure: Failure | None
) -> Result:
    from symconv.counterexamples.search import find_counterexample  # Hypothesis loads only for a search

    if failure is not None and failure.empty and not failure.faults:
        return _unproved(question, failure, [])
    if part.model.is_transparent:
        part.relations()
    outcome = find_counterexample(*part, options, failure.relation if failure else None)
    if (witness := outcome.counterexample) is None:
        searched = Finding("Search", outcome.reason[:1].lower() + outcome.reason[1:])
        return _unproved(question, failure or Failure(output=name), [searched], empty=outcome.empty)
    if (diagnosis := _diagnosis(part, witness, failure)) is None:
        clash = f"it found {witness.describe()} Yet the prover proves that case, so"
        if outcome.graph_explains():
            return _unproved(question, Failure(), [Finding("Search", f"{clash} the gap comes from rounding.")])
        if not part.runs_own_code:
            doubt = Finding("Search", f"{clash} one of them is at fault. Please report this model.")
            return _unproved(question, Failure(), [doubt])
        diagnosis = Failure(note="its trace keeps the claim, but the model computes something else.")
    notes = [Finding("Seen", sentence) for sentence in outcome.seen]
    if outcome.permutes_channels:
        hint = 'the outputs agree up to a permutation of the channels; channels="any" allows for that.'
        notes.append(Finding("Note", hint))
    return _unproved(question, _convicted(part, replace(diagnosis, output=name)), notes, witness)


def _convicted(question: Question, refuted: Failure) -> Failure:
    """With the offenders under the claim's other elements too."""
    from symconv.proofs.blame.convictions import convicted, further_relations

    def others() -> Iterator[Failure]:
        outcomes = (attempt_relation(question, own) for own in further_relations(question.relations(), refuted))
        yield from (outcome for outcome in outcomes if isinstance(outcome, Failure))

    return convicted(refuted, others())


def _diagnosis(question: Question, witness: Counterexample, failure: Failure | None) -> Failure | None:
    """Why the witness's own element fails, or ``None`` if the prover proves it after all."""
    if (graph := question.graph) is None or not question.is_transparent:
        return Failure()
    relation = Relation.among(question.relations(), witness.symmetry, len(graph.input_layout.shape))
    if failure is not None and failure.relation == relation and failure.is_located:
        return failure
    if not isinstance(outcome := attempt_relation(question, relation), Failure):
        return None
    return outcome if relation.is_on_the_grid else replace(outcome, note="")  # "can only be searched" is no cause


def as_result(question: Question, success: Success) -> Result:
    graphs = question.graphs.values()
    learned = [weights for graph in graphs for node in graph.nodes for weights in node.weights() if weights.learned]
    scope = "every input, in exact arithmetic"
    if not success.proof.all_weights:
        scope += ", but for these weights alone"
    elif any(isinstance(weights, Symbolic) for weights in learned):
        scope = "every input and all values of the symbols in its weights, in exact arithmetic"
    elif learned:
        scope = "every input and all weights, in exact arithmetic, so it survives training"
    scopes = [f"it holds for {scope}."]
    scopes += dict.fromkeys(sentence for graph in graphs for sentence in assumptions(graph))
    scopes += success.remarks
    if success.forbids_nothing:
        scopes.append("at this length the latency lets every output read the whole input.")
    if len(graphs) > 1:
        scopes.append(f"it covers the outputs {listed(list(map(repr, question.graphs)), 6)}.")
    if symbols := sorted(map(str, question.model.size_symbols)):
        scopes.append(f"it covers every value of {', '.join(symbols)}.")
    if infinite := _is_infinite(question):
        scopes.append("padding and image size are left out; give a shape to include them.")
    findings = (*(Finding("Scope", words) for words in scopes), *_held_still(question))
    return Result(
        "proved",
        question.claim,
        question.users_shape,
        findings,
        infinite,
        proof=success.proof,
        channel_map=success.channel_map,
    )


def _unproved(
    question: Question,
    failure: Failure,
    notes: list[Finding],
    witness: Counterexample | None = None,
    *,
    empty: bool = False,
) -> Result:
    from symconv.repairs.finding import RepairSearch  # a proof needs neither repairs nor a geometry

    causes, others = failure.causes(_CAUSES_SPELLED_OUT, refuted=witness is not None)
    findings = [Finding("Cause" if witness else "Proof", text) for text in causes if text]
    if others:
        verb = "also breaks" if witness else "would also stop"
        findings.append(Finding("Also", f"it {verb} at {listed(others, 6)}."))
    findings += map(Finding._make, failure.remarks)
    if failure.rounded:
        findings.append(Finding("Note" if findings else "Proof", failure.rounding_note()))
    if period := _period_left_unsaid(question, failure):
        findings.append(Finding("Period", f"its feature maps move by whole pixels under multiples of {period} alone."))
    if witness and not findings:
        findings.append(Finding("Witness", witness.describe()))
    if failure.output:
        findings.insert(0, Finding("Output", f"this is about the output {failure.output!r}."))
    if (infinite := _is_infinite(question)) and witness:
        notes = [*notes, Finding("Scope", "padding and image size are left out.")]
    return Result(
        "refuted" if witness else "unknown",
        question.claim,
        question.users_shape,
        (*findings, *_held_still(question), *notes),
        infinite,
        failure.offenders,
        counterexample=witness,
        empty=not witness and (empty or failure.empty),
        output=failure.output or None,
        repair_search=RepairSearch(question, failure) if failure.is_located else KnownRepairs(),
    )


def _held_still(question: Question) -> list[Finding]:
    names = list(map(repr, question.model.held))
    verb = "were" if names[1:] else "was"
    return [Finding("Held", f"{joined(names)} {verb} held still, at the given values.")] if names else []


def _period_left_unsaid(question: Question, failure: Failure) -> str | None:
    """The period that a shift missed, where a global layer keeps any repair from telling it."""
    if failure.derivation is None or failure.derivation.goal.edge is None or FaultKind.STRIDE not in failure.kinds:
        return None
    graph = failure.derivation.goal.plain
    if graph.opaque or graph.infinite or not any(isinstance(node.op, Reduce) for node in graph.nodes):
        return None
    from symconv.geometry.analysis import geometry_of

    periods = geometry_of(question.per_output()[failure.output].model, question.shape).period
    return None if None in periods else f"({', '.join(map(str, periods))})"


def _is_infinite(question: Question) -> bool:
    return any(graph.infinite for graph in question.graphs.values())
