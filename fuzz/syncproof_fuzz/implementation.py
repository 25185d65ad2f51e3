"""What is tested: something that compiles graphs and, optionally, submits plans; or that executes graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from syncproof_model import fast
from syncproof_model.calls import Call
from syncproof_model.documents import (
    Document,
    Graph,
    InvalidInput,
    Plan,
    Receipt,
    Resource,
    Task,
    Topology,
    from_builtins,
)

from .features import EVERYTHING, Features


class NoAnswer(Exception):
    """The implementation gave no plan or receipt. The argument says why."""

    outcome: str


class Unsupported(NoAnswer):
    outcome = "unsupported"


class Refused(NoAnswer):
    """It says that the graph is not valid."""

    outcome = "refused"


class Crashed(NoAnswer):
    outcome = "crashed"


class TimedOut(NoAnswer):
    outcome = "timed out"


class Garbled(NoAnswer):
    outcome = "garbled"


class Wrong(NoAnswer):
    """Its answer is not one that the model need be asked about."""

    outcome = "wrong"


class Hopeless(Exception):
    """The implementation will not answer again, so the run must end."""


class Own(Document, frozen=True):
    """What an engine adds to a graph of its own accord, such as the first clear of a persistent image."""

    resources: tuple[Resource, ...] = ()
    tasks: tuple[Task, ...] = ()


class Amended(NamedTuple):
    """A plan that also runs the engine's own tasks."""

    plan: Plan
    own: Own


class Execution(NamedTuple):
    earlier: list[Call]
    """Those that its own may rest on, without labels and names."""
    own: list[Call]


class Implementation(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def features(self) -> Features: ...

    def compile(self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]) -> Plan | Amended:
        """A graph that is not valid may come as plain JSON. Raises `NoAnswer`."""

    def submit(self, graph: Graph, plan: Plan, rejections: Sequence[int], frames: int, retry: bool = True) -> Receipt:
        """Submit to a driver that rejects the calls with these ordinals; then `retry`, or give the frame up."""


@runtime_checkable
class Executor(Implementation, Protocol):
    """One whose features may say that it `executes`."""

    def execute(
        self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any], frames: int
    ) -> Execution:
        """Raises `NoAnswer`."""

    def forget(self) -> None:
        """No call made so far is among those of the next execution."""


def as_executor(implementation: Implementation) -> Executor | None:
    return implementation if implementation.features.executes and isinstance(implementation, Executor) else None


def offer(
    implementation: Implementation, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]
) -> None:
    """Only to hear whether it takes the graph. Raises `NoAnswer`."""
    if executor := as_executor(implementation):
        executor.execute(graph, topology, options, 1)
    else:
        implementation.compile(graph, topology, options)


class Reference:
    """This project's compiler, and its runtime on the simulated back end. Neither is loaded until it is asked for."""

    name = "reference"

    def __init__(self, features: Features = EVERYTHING) -> None:
        self.features = features

    def compile(self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]) -> Plan:
        from syncproof.compiler import Options, compile_graph

        try:
            declared = from_builtins(graph, Graph) if isinstance(graph, dict) else graph
            return compile_graph(declared, topology, msgspec.convert(options, Options))
        except (InvalidInput, msgspec.ValidationError) as error:
            raise Refused(str(error)) from None

    def submit(self, graph: Graph, plan: Plan, rejections: Sequence[int], frames: int, retry: bool = True) -> Receipt:
        from syncproof.runtime.simulation import simulate

        return simulate(graph, plan, rejections, frames, retry, checker=fast.check)
