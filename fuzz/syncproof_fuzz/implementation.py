"""What is tested: something that compiles graphs and, optionally, submits plans."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import msgspec

from syncproof_model import fast
from syncproof_model.documents import Graph, InvalidInput, Plan, Receipt, Topology, from_builtins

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


class Hopeless(Exception):
    """The implementation will not answer again, so the run must end."""


class Implementation(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def features(self) -> Features: ...

    def compile(self, graph: Graph | dict[str, Any], topology: Topology, options: Mapping[str, Any]) -> Plan:
        """A graph that is not valid may come as plain JSON. Raises `NoAnswer`."""

    def submit(self, graph: Graph, plan: Plan, rejections: Sequence[int], frames: int, retry: bool = True) -> Receipt:
        """Submit to a driver that rejects the calls with these ordinals; then `retry`, or give the frame up."""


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
