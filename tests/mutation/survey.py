"""Collects tests as plain calls, and finds the mutants that each of them could catch."""

import ast
import copy
import gc
import hashlib
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import _lru_cache_wrapper, cache
from weakref import WeakKeyDictionary

import pytest

from tests.mutation.mutants import install

# Deriving the lemmas takes longer than most tests, so they stay cached unless one of these is changed.
BEHIND_LEMMAS = ("proofs.checker.lemmas", "proofs.algebra", "graph.formulas", "graph.primitives")


@dataclass(frozen=True, eq=False)
class PlainTest:
    """One test with its parameters. ``version`` changes with its file, and with the helpers beside that."""

    item: pytest.Function
    version: str

    @property
    def arguments(self):
        return self.item.callspec.params if hasattr(self.item, "callspec") else {}

    def run(self):
        with pytest.MonkeyPatch.context() as patch:
            fixtures = {"monkeypatch": patch} if "monkeypatch" in self.item.fixturenames else {}
            self.item.obj(**self.arguments, **fixtures)


def collected(paths):
    """The tests that need no other fixture than ``monkeypatch``. Those ``by_search`` judge only their own tables."""
    tests = []

    class Collector:
        def pytest_collection_finish(self, session):
            tests.extend(PlainTest(item, _version(item.path)) for item in session.items if "by_search" not in item.name)

    if pytest.main([*map(str, paths), "--collect-only", "-p", "no:terminal", "-p", "no:cacheprovider"], [Collector()]):
        sys.exit("The tests could not be collected.")
    return [test for test in tests if set(test.item.fixturenames) <= {*test.arguments, "monkeypatch"}]


@cache
def _version(path):
    helpers = [other for other in sorted(path.parent.glob("*.py")) if not other.name.startswith("test_")]
    return hashlib.sha256(b"".join(own.read_bytes() for own in (path, *helpers))).hexdigest()[:8]


@cache
def _caches():
    cached = (own for own in gc.get_objects() if type(own) is _lru_cache_wrapper)
    return [own for own in cached if str(getattr(own, "__module__", "")).startswith("symconv")]


@cache
def _tables_by_graph():
    modules = [module for name, module in sys.modules.items() if name.startswith("symconv")]
    return [own for module in modules for own in vars(module).values() if type(own) is WeakKeyDictionary]


def forget(*, lemmas):
    """Empty the caches, which would hide a mutant or outlast it."""
    for table in _tables_by_graph():
        table.clear()
    for cached in _caches():
        if lemmas or not cached.__module__.endswith(".lemmas"):
            cached.cache_clear()


def survey(tests, mutants):
    """Run each test once. Gives the seconds of those that pass, and for each mutant's key the tests that it touches."""
    seen, watchers, seconds, touched = set(), defaultdict(list), {}, defaultdict(list)

    def note(place, value):
        seen.add((place, value if type(value) is bool else None))
        return value

    for mutant in mutants:
        watchers[id(mutant.change.watched)].append(mutant)
    functions = {mutant.tree: mutant.module for mutant in mutants}
    for tree, module in functions.items():
        module._note = note
        install(module, _watched(tree, watchers))
    for earlier, test in zip([None, *tests], tests, strict=False):
        forget(lemmas=earlier is None or earlier.version != test.version)
        start = time.process_time()
        try:
            test.run()
        except pytest.skip.Exception:
            pass
        except (Exception, pytest.fail.Exception):
            print(f"fails without a mutant: {test.item.nodeid}")
        else:
            seconds[test] = time.process_time() - start
            for key in {
                m.key for at, value in seen for m in watchers[at] if value is None or value != m.change.harmless
            }:
                touched[key].append(test)
        seen.clear()
    for tree, module in functions.items():
        install(module, tree)
    return seconds, touched


def _watched(tree, places):
    """A copy of a function that passes the value at each of ``places`` through ``_note``."""
    copied = copy.deepcopy(tree)
    originals = {node: id(original) for node, original in zip(ast.walk(copied), ast.walk(tree), strict=True)}

    class Watcher(ast.NodeTransformer):
        def visit(self, node):
            self.generic_visit(node)
            if originals[node] not in places:
                return node
            call = ast.Call(ast.Name("_note", ast.Load()), [ast.Constant(originals[node]), node], [])
            return ast.copy_location(call, node)

    return Watcher().visit(copied)
