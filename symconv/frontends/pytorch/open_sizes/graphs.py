"""Traces a model at open sizes, and holds that against its ordinary trace at the run's example."""

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch.calling import Callee
from symconv.frontends.pytorch.graphs import graphs_of
from symconv.frontends.pytorch.open_sizes.recompiling import Recompiler
from symconv.frontends.pytorch.open_sizes.witness import witnessed
from symconv.frontends.pytorch.tracer import Stopped
from symconv.graph.nodes import Graph
from symconv.sizes.stops import Unfollowed


class OpenTrace:
    """What ``trace_graphs`` calls for one open shape: first with the example's numbers, and then with sizes."""

    def __init__(self, call: Callee, recompiler: Recompiler) -> None:
        self._call, self._recompiler = call, recompiler
        self._ordinary, self._expected = witnessed(call)
        self._rejection: SymconvError | None = None

    def __call__(self, tracing: T.Tracing) -> dict[str, Graph]:
        if tracing.is_open:
            return self._recompiler.run(lambda: self._with_sizes(tracing))
        self._rejection = None
        try:
            return graphs_of(self._ordinary, tracing, is_example=True)
        except SymconvError as error:
            self._rejection = error
            raise

    def _with_sizes(self, tracing: T.Tracing) -> dict[str, Graph]:
        call, witnesses = witnessed(self._call)
        differs = Unfollowed(f"{call.name} does something else with a symbol for its size than with a number")
        try:
            graphs = graphs_of(call, tracing)
        except (Stopped, SymconvError) as failure:
            # Only the model's own error, or operands that do not fit, tell of the other sizes of the region too.
            last, expected = witnesses[-1:], self._expected[-1:]
            if self._rejection is not None and last and expected and last[0].calls == expected[0].calls:
                is_own = last[0].error is not None and not last[0].was_stopped
                if isinstance(failure, SymconvError) or (is_own and last[0].error == expected[0].error):
                    raise self._rejection from None
            raise (Unfollowed(str(failure)) if isinstance(failure, Stopped) else differs) from None
        if self._rejection is not None:
            raise Unfollowed(str(self._rejection).partition(". Give")[0])
        if not all(any(own.calls == other.calls for other in self._expected) for own in witnesses):
            raise differs
        self._call.structure = call.structure
        return graphs
