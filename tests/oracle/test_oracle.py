"""A seeded slice of the long run, and evidence that the oracle sees faults."""

import ast
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings

import symconv as sc
from tests.oracle import reference
from tests.oracle.cases import Case, Claim, Layer
from tests.oracle.examination import ERRORS, examine, installed_front_ends, shrink
from tests.oracle.reference import blame, geometry
from tests.oracle.reference.evaluation import spoiled
from tests.oracle.reference.placing import place
from tests.oracle.reference.truth import truth
from tests.oracle.renderings import render
from tests.oracle.strategy import cases
from tests.oracle.tally import record_of, report, repro, shortcomings
from tests.oracle.workers import records_from

SEEDS = {"layers": range(24), "pytorch": range(1000, 1014), "onnx": range(2000, 2014)}
RELU = Layer("activation", "relu")
PADDED = Layer("conv", size=(3,), padding="same")
EVEN = PADDED.but(tied="flip")
POOL = Layer("max", size=(2,), stride=(2,))
UP = Layer("upsample", "nearest", stride=(2,))


@pytest.mark.parametrize("front_end", SEEDS)
def test_symconv_agrees_with_brute_force(front_end):
    if front_end not in installed_front_ends():
        pytest.skip(f"{front_end} is not installed")
    records = [record_of(seed, [front_end]) for seed in SEEDS[front_end]]
    repros = "\n".join(repro(record, kind) for record in records for kind in record["faults"])
    assert not list(shortcomings(records, most_unknown=0.2, least_of_each=0.15)), repros


@settings(max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(cases(["layers"]))
def test_the_strategy_draws_models_that_compute_what_the_reference_does(case):
    assert not examine(case, parts=["values"])


@pytest.mark.parametrize(
    ("layers", "claim", "side", "answer"),
    [
        ((PADDED,), Claim("shift", (1,)), 8, "false"),
        ((PADDED,), Claim("shift", (1,), interior=True), 8, "true"),
        ((PADDED,), Claim("shift", (1,), interior=True), 3, "empty"),
        ((PADDED,), Claim("shift"), None, "true"),
        ((PADDED.but(mode="circular"),), Claim("roll"), 8, "true"),
        ((PADDED.but(unknown=True),), Claim("flip"), None, "false"),
        ((PADDED.but(unknown=True, tied="flip"),), Claim("flip"), None, "true"),
        ((PADDED.but(kind="lift", group="flip"),), Claim("flip"), 8, "false"),
        ((PADDED.but(kind="lift", group="flip"),), Claim("flip", any_channels=True), 8, "true"),
        ((POOL,), Claim("flip"), 8, "true"),
        ((POOL,), Claim("flip"), 7, "false"),
        ((POOL, UP), Claim("flip"), None, "true"),
        ((POOL, UP), Claim("shift", (1,)), None, "false"),
        ((POOL, Layer("global", "sum")), Claim("shift", (2,), invariance=True), None, "true"),
        ((POOL, Layer("global", "sum")), Claim("shift", (1,), invariance=True), None, "false"),
    ],
)
def test_the_reference_decides_known_claims(layers, claim, side, answer):
    assert truth(Case(layers, claim, (side,)), rounds=4) == answer


def test_the_reference_finds_a_known_geometry():
    nodes = place(Case((PADDED, POOL, PADDED, UP), Claim("flip"), (16,)))
    assert geometry.fields(nodes, 0, 16) == {
        "stride": 1, "period": 2, "receptive_field": 8, "context": (3, 3), "lookahead": 4, "latency": 4,
        "mirror_offset": 0, "mirror_offset_range": (0, 0),
    }  # fmt: skip
    assert spoiled(nodes, (16,)).tolist() == [True] * 4 + [False] * 8 + [True] * 4


@pytest.mark.parametrize(("mode", "ahead"), [("zeros", 0), ("replicate", 0), ("reflect", 2), ("circular", 15)])
def test_the_reference_counts_what_the_boundary_rule_reads(mode, ahead):
    found = geometry.fields(place(Case((PADDED.but(padding=((2, 0),), mode=mode),), Claim("flip"), (16,))), 0, 16)
    assert (found["lookahead"], found["latency"]) == (ahead, ahead)


@pytest.mark.parametrize(
    ("layers", "symmetry", "sides", "culprit", "offenders"),
    [
        ((POOL, RELU, EVEN, PADDED), "flip", (9,), 0, [0, 3]),
        ((EVEN.but(flaw="odd"), RELU, PADDED), "flip", (9,), 0, [2]),
        ((EVEN.but(flaw="odd"), Layer("activation", "abs"), POOL), "flip", (9,), 2, [2]),
        ((Layer("avg", size=(1, 3)), Layer("avg", size=(3, 1)), Layer("conv", size=(2, 2))), "C4", (7, 7), 2, [2]),
    ],
)
def test_the_reference_finds_known_offenders(layers, symmetry, sides, culprit, offenders):
    case, numbers = Case(layers, Claim(symmetry), sides), range(len(layers))
    assert [n for n in numbers if blame.is_culprit(case, n, 2)] == [culprit]
    assert [n for n in numbers if blame.is_offender(case, n, 2)] == offenders


def hanging_at_one(seed, front_ends):
    time.sleep(60 * (seed == 1))
    return {"seed": seed}


def test_a_hung_seed_is_counted_and_the_run_goes_on():
    with closing(records_from(0, ["layers"], 1, 0.2, hanging_at_one)) as coming:
        first, hung, last = islice(coming, 3)
    assert (first, last) == ({"seed": 0}, {"seed": 2})
    assert "crash: no answer" in report([hung]) and "1 architectures show an error." in shortcomings([hung])


@pytest.mark.parametrize(
    ("verb", "told", "meant", "kind"),
    [
        ("check", PADDED.but(tied="flip"), PADDED, "false proof"),
        ("check", PADDED, PADDED.but(tied="flip"), "false refutation"),
        ("analyze", PADDED.but(dilation=(2,)), PADDED, "wrong geometry: receptive_field"),
        ("analyze", PADDED.but(padding=((2, 0),)), PADDED, "wrong geometry: spoiled"),
        (
            "analyze",
            PADDED.but(padding=((2, 0),)),
            PADDED.but(padding=((2, 0),), mode="reflect"),
            "wrong geometry: latency",
        ),
        ("plan_tiles", PADDED.but(mode="reflect"), PADDED, "wrong tiles"),
        ("stream", PADDED.but(mode="reflect"), PADDED, "wrong stream"),
    ],
)
def test_an_answer_about_another_model_is_caught(monkeypatch, verb, told, meant, kind):
    case, honest = Case((meant,), Claim("flip"), (9,)), getattr(sc, verb)
    assert not examine(case)
    other = render(case.but(layers=(told,)))
    monkeypatch.setattr(sc, verb, lambda model, *arguments, **options: honest(other, *arguments, **options))
    assert kind in examine(case) and kind.startswith(ERRORS)


def test_blame_on_another_layer_is_caught(monkeypatch):
    case, honest = Case((PADDED, EVEN), Claim("flip"), (9,)), sc.check
    monkeypatch.setattr(sc, "check", lambda *given, **options: replace(honest(*given, **options), offenders=("1",)))
    assert "wrong blame: culprit" in examine(case, parts=["verdict"])


def test_a_fault_shrinks_to_the_layer_that_shows_it(monkeypatch):
    proved = sc.check(sc.ReLU(), sc.Equivariance(sc.Flip()), (9,))
    monkeypatch.setattr(sc, "check", lambda *arguments, **options: proved)
    case = Case((RELU, PADDED.but(bias=True, filters=2), RELU), Claim("flip"), (9,))
    assert shrink(case, "false proof", "verdict")[0].layers == (Layer("conv", size=(3,)),)


def test_the_reference_imports_nothing_of_the_library():
    folder = Path(reference.__file__).parent
    nodes = [
        node
        for path in [*folder.glob("*.py"), folder.parent / "cases.py"]
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    modules = Counter(node.module for node in nodes if isinstance(node, ast.ImportFrom))
    modules.update(alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names)
    allowed = (
        "numpy",
        "tests.oracle.cases",
        "tests.oracle.reference",
        "dataclasses",
        "fractions",
        "functools",
        "itertools",
        "math",
        "types",
    )
    assert modules and all(name.startswith(allowed) for name in modules)
