"""Each rule proves a true claim, and each side condition stops a near miss. The search vouches for the tables."""

import pytest

import symconv as sc
from symconv.proofs.attempt import attempt
from symconv.proofs.question import Question
from tests.proofs import axis_claims, channel_claims
from tests.proofs.cases import as_parameters

CLAIMS = as_parameters(axis_claims.CLAIMS) + as_parameters(channel_claims.CLAIMS)
TRUE = [parameter for parameter in CLAIMS if not parameter.values[0].faults]
MISSES = [parameter for parameter in CLAIMS if parameter.values[0].faults]


@pytest.mark.parametrize("case", TRUE)
def test_a_true_claim_is_proved_and_its_proof_checks(case):
    attempt(Question.of(*case[:3])).proof.verify()


@pytest.mark.parametrize("case", MISSES)
def test_a_near_miss_stops_at_its_side_conditions(case):
    failure = attempt(Question.of(*case[:3]))
    faults = failure.find_derivation().faults
    assert " ".join(dict.fromkeys(fault.kind for fault in faults)) == case.faults
    assert not failure.empty


@pytest.mark.parametrize("case", CLAIMS)
def test_the_tables_are_right_by_search(case):
    assert sc.search(*case[:3], max_examples=200 if case.faults else 20).verdict == (
        "refuted" if case.faults else "unknown"
    )
