"""Verdicts for a shape with open sides. Each is worded by the ordinary verdict at one telling size."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from symconv import verdicts
from symconv.arguments import shape_text
from symconv.counterexamples.options import SearchOptions
from symconv.errors import SymconvError
from symconv.frontends.open_shapes import MOST_PIXELS, points_to_try
from symconv.graph.attention import assumptions
from symconv.proofs.attempt import Success
from symconv.proofs.blame.failure import Failure
from symconv.proofs.every_size.coverage import Coverage
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.every_size.settling import Empty, Ending, Refusal, settle
from symconv.proofs.question import Question
from symconv.proved_sizes import SizesOfCases
from symconv.repairs.every_size import RepairsAtEverySize
from symconv.results import Finding, Result
from symconv.sizes import all_equal
from symconv.sizes.cases import exempt_in, exemptions, run_at
from symconv.sizes.describing import region_text
from symconv.sizes.exploring import example_in, small_points
from symconv.sizes.regions import SizeRegion
from symconv.sizes.stops import Unfollowed

_MOST_TRACED = 24  # sizes, in the search for one that tells
_MOST_TRACED_PIXELS = 2**40  # past which a framework's counts of entries may overflow
_MOST_REFUSED = 10  # sizes with one side in common, which is then taken for the cause
_MOST_SEARCHED = 3


def by_proof(question: OpenQuestion) -> Result:
    if not question.example.is_transparent:
        return replace(verdicts.by_proof(question.example), shape=question.asked)
    return _answer(question, verdicts.by_proof, 1)


def by_proof_or_search(question: OpenQuestion, options: SearchOptions) -> Result:
    if not question.example.is_transparent:
        return _searched_blindly(question, options, verdicts.by_proof_or_search)
    return _answer(
        question, lambda one: verdicts.by_proof_or_search(one, _share(options, _MOST_SEARCHED)), _MOST_SEARCHED
    )


def by_search(question: OpenQuestion, options: SearchOptions) -> Result:
    if not question.example.is_transparent:
        return _searched_blindly(question, options, verdicts.by_search)
    return _answer(question, lambda one: verdicts.by_search(one, _share(options, _MOST_SEARCHED)), _MOST_SEARCHED)


def _share(options: SearchOptions, count: int) -> SearchOptions:
    """The budget of each of ``count`` searches."""
    examples, seconds = options.max_examples, options.max_seconds
    return replace(
        options, max_examples=examples and max(1, examples // count), max_seconds=seconds and seconds / count
    )


def _answer(question: OpenQuestion, ask: Callable[[Question], Result], most: int) -> Result:
    coverage = Coverage(question)
    coverage.explore_for_a_verdict()
    unproved, proved = coverage.cases(Ending.UNPROVED), coverage.cases(Ending.PROVED)
    if unproved or not coverage.is_complete:
        result = _unproved(coverage, ask, most)
        if question.example.claim.latency is not None:  # a symmetry's repairs include other sizes
            result = replace(result, repair_search=RepairsAtEverySize.of(result.repair_search, coverage))
    elif proved:
        result = _proved(coverage, ask)
    else:
        result = _of_no_size(coverage, ask)
    # A model that contradicts its trace leaves no case to rely on.
    return replace(
        result,
        shape=question.asked,
        size_search=SizesOfCases(coverage, is_void=result.verdict == "refuted" and not unproved),
    )


class _Tried(NamedTuple):
    """The question at one size, and whether the prover proves it there."""

    question: Question
    is_proved: bool


def _telling(question: OpenQuestion, regions: Iterable[SizeRegion]) -> Iterator[_Tried]:
    """Small sizes in the regions at which the model runs, and the claim compares something."""
    least, traced, refused = 0, 0, Counter[tuple[int, int]]()
    for number, point in enumerate(small_points(regions)):
        pixels = math.prod(point)
        if traced == _MOST_TRACED or pixels > _MOST_TRACED_PIXELS:
            return
        if pixels < least or (number > 3 and not least and pixels > MOST_PIXELS):
            continue
        if any(refused[side] == _MOST_REFUSED for side in enumerate(point)):
            continue
        traced += 1
        one = question.at(point)
        match run_at(question.shape, point, lambda sides: settle(question.with_shape(sides), thorough=False)).outcome:
            case Unfollowed():  # it builds a constant that is too large
                return
            case Refusal():
                refused.update(enumerate(point))
            case Empty() | Failure(empty=True) | Success(forbids_nothing=True):
                least = 3 * pixels // 2
            case Success() | Failure() as outcome:
                least = 0
                yield _Tried(one, isinstance(outcome, Success))


def _proved(coverage: Coverage, ask: Callable[[Question], Result]) -> Result:
    """The ordinary checker must agree at one size that is not empty, where ``check`` also runs its trial."""
    question, cases = coverage.question, coverage.cases(Ending.PROVED)
    tried = next(_telling(question, [case.region for case in cases]), None)
    one = question.at(cases[0].example) if tried is None else tried.question
    if (result := ask(one)).proof is None:
        return _at(one, result)
    successes = [case.outcome for case in cases if isinstance(case.outcome, Success)]
    proof = replace(result.proof, all_weights=coverage.proof.all_weights)
    first, *others = verdicts.as_result(one, Success(proof, None)).findings
    scope = ["it covers each such size that the model takes, and that leaves something to compare."]
    scope += [f"sizes at which {why} are left out." for why in exemptions(question.shape, coverage.exploration.cases)]
    for success in successes:  # what one case rests on need not show at the size that was tried
        scope += [sentence for own in success.arguments for sentence in assumptions(own.goal.moved)] + success.remarks
    at = shape_text(one.users_shape or ())
    trial = [Finding(label, f"at {at}, {text}") for label, text in result.findings if label == "Trial"]
    findings = dict.fromkeys([first, *(Finding("Scope", words) for words in scope), *others, *trial])
    maps = [success.channel_map for success in successes]
    return replace(
        result, findings=tuple(findings), proof=coverage.proof, channel_map=maps[0] if all_equal(maps) else None
    )


def _of_no_size(coverage: Coverage, ask: Callable[[Question], Result]) -> Result:
    cases = coverage.exploration.cases
    for case in cases:
        if isinstance(case.outcome, Empty):
            one = coverage.question.at(case.example)
            return _at(one, ask(one))
    refusals = [case.outcome.error for case in cases if isinstance(case.outcome, Refusal)]
    narrow = ", unless some feature map is then one pixel wide, which needs a shape in numbers"
    ending = f"{narrow if exempt_in(cases) else ''}." + (f" For example, {refusals[0]}" if refusals else "")
    raise SymconvError(f"the model takes no size of the form shape={coverage.question.asked}{ending}")


def _unproved(coverage: Coverage, ask: Callable[[Question], Result], most: int) -> Result:
    question, cases = coverage.question, coverage.cases(Ending.UNPROVED)
    first, pixels = None, 0
    examples = (_Tried(question.at(case.example), False) for case in cases[:1] if isinstance(case.outcome, Failure))
    for one, is_proved in itertools.chain(_telling(question, [case.region for case in cases]), examples):
        if not is_proved and math.prod(one.shape or ()) >= 2 * pixels:  # a larger input may show what a tiny one hides
            result, pixels = _asked_within_limits(ask, one), math.prod(one.shape or ())
            if result.verdict == "refuted":
                return _at(one, result)
            if result.verdict != "proved":  # which it may be by writing out
                first, most = _at(one, result) if first is None or first.empty else first, most - 1
            if not most:
                break
    return _not_followed(coverage) if first is None else first


def _asked_within_limits(ask: Callable[[Question], Result], question: Question) -> Result:
    try:
        return ask(question)
    except SymconvError as error:
        result = verdicts.by_proof(question)
        findings = (finding for finding in result.findings if finding.label != "Next")
        return replace(result, findings=(*findings, Finding("Search", f"there was none. {error}")))


def _not_followed(coverage: Coverage) -> Result:
    """For a claim that is proved at each size that was tried alone."""
    question, cases = coverage.question, coverage.cases(Ending.UNPROVED)
    stop = next((case.outcome for case in cases if isinstance(case.outcome, Unfollowed)), None)
    gap = region_text(question.shape.variables, cases[0].region if cases else coverage.exploration.left[0])
    if stop is not None:
        why = f"{stop}, so no one argument covers many sizes."
    elif cases:
        why = f"the rules do not reach the sizes {question.users_shape} with {gap} all at once."
    else:
        why = f"the model tells too many cases of sizes apart; none covers {question.users_shape} with {gap}."
    way_out = "give a shape in numbers, or a narrower form such as (32*n, 32*n)."
    findings = (Finding("Proof", why), Finding("Next", way_out))
    offenders = () if stop is None or stop.layer is None else (stop.layer,)
    return Result("unknown", question.example.claim, question.asked, findings, offenders=offenders)


def _at(question: Question, result: Result) -> Result:
    """Say which size a result that is no proof speaks of."""
    what = {"refuted": "it fails", "unknown": "the rest is about the model"}.get(result.verdict, "it is proved")
    return replace(
        result, findings=(Finding("Size", f"{what} at {shape_text(question.users_shape or ())}."), *result.findings)
    )


def _searched_blindly(
    question: OpenQuestion, options: SearchOptions, search: Callable[[Question, SearchOptions], Result]
) -> Result:
    """For a plain function, of which no size tells more than another."""
    shape, tried, last, error = question.shape, [], None, None
    for one in map(question.at, points_to_try(shape) or [example_in(shape.allowed, shape.near([1])) or ()]):
        try:
            result = search(one, _share(options, _MOST_SEARCHED + 1))
        except SymconvError as refusal:
            error = refusal
            continue
        last = result if last is None or not result.empty else last
        if result.verdict == "refuted":
            return replace(_at(one, result), shape=question.asked)
        if not result.empty:
            tried.append(shape_text(one.users_shape or ()))
        if len(tried) > _MOST_SEARCHED:
            break
    if last is None:
        raise SymconvError(f"the model took none of the sizes that were tried for shape={question.asked}: {error}")
    sizes = [Finding("Size", f"it was searched at {', '.join(tried)}.")] if tried else []
    return replace(last, shape=question.asked, findings=(*sizes, *last.findings))
