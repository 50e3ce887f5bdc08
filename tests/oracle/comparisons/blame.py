"""The culprit and the offenders of a refuted claim."""

from tests.oracle.reference import blame
from tests.oracle.renderings.claims import element_of

QUICK, THOROUGH = 1, 12  # rounds of brute force: at first, and before a difference counts


def differences(case, named, rounds):
    """``named`` are the numbers of the offenders' layers, with the culprit's first."""
    if not named or not blame.is_culprit(case, named[0], rounds):
        yield "wrong blame: culprit", f"{named[:1]}, not one of {sorted(set(blame.culprits(case, rounds)))}"
    if innocent := [n for n in named[1:] if n != named[0] and blame.is_innocent(case, n, rounds)]:
        yield "wrong blame: offender is innocent", f"{innocent} of {named}"
    later = range(min(named, default=0), len(case.layers))
    if missed := [n for n in later if n not in named and blame.is_offender(case, n, rounds)]:
        yield "wrong blame: offender left out", f"{missed}; those named are {named}"


def blame_faults(case, result, counts):
    if not blame.has_blame(case) or "may lie there or in another layer" in result.reason:
        return  # behind an opaque layer, the result says that it does not know
    counts["culprits and sets of offenders"] += 1
    # A front end may name a part of one of our layers.
    named = [int(name.partition(".")[0]) for name in result.offenders]
    claim = case.claim
    if claim.slides and not claim.offsets:
        # Brute force tries only short steps, and calls a start true that compares nothing under the witness's own.
        own = case.but(claim=claim.but(offsets=element_of(result.counterexample.symmetry, case.ndim)))
        if named and blame.is_culprit(own, named[0], QUICK) and not blame.is_culprit(case, named[0], QUICK):
            return
    # A witness may be so rare that brute force calls the claim true, and then knows no culprit.
    if any(differences(case, named, QUICK)) and blame.truth_of(case, THOROUGH) != "true":
        yield from ((kind, f"{detail}: {result.reason}") for kind, detail in differences(case, named, THOROUGH))
