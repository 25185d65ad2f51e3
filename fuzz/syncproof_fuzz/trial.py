"""One thing to try, and the file that records how it failed."""

from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from syncproof_model import declared
from syncproof_model.documents import (
    TOPOLOGIES,
    Case,
    Document,
    Graph,
    InvalidInput,
    Plan,
    Receipt,
    Topology,
    Violation,
    encode,
    write_file,
)
from syncproof_model.documents.base import Count

from .generate import Problem
from .implementation import Own
from .own import without_own

SEEDS = 1 << 16


def _as_extension(field: str) -> str:
    """Readers of cases skip `x-` fields, so a failure that has a plan is a case as it stands."""
    return field if field in Case.__struct_fields__ else f"x-{field}"


class Trial(Document, frozen=True, kw_only=True, rename=_as_extension):
    """All that a target needs to repeat its judgement. Each target reads only some of the fields."""

    target: str
    graph: Graph = Graph((), ())
    topology: Topology = TOPOLOGIES["single"]
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    plan: Plan | None = None
    receipt: Receipt | None = None
    rejections: tuple[Count, ...] = ()
    """The ordinals of the submissions that the driver rejects."""
    retry: bool = True
    variant: str = ""
    """The name of a mutation, of a fault in a declaration, or of a kind of document."""
    seed: int = 0
    """For the choices that the target makes itself."""
    text: str = ""
    """A document that may not be valid; each character is one byte."""
    tape: tuple[Count, ...] = ()
    """The choices that make a program."""
    own: Own | None = None
    """The part of `graph` that the implementation added."""


class Failure(Trial, frozen=True, kw_only=True):
    """A trial that failed. Where the implementation made a plan or a receipt, they are its answers."""

    name: str = ""
    why: str
    source: str = ""
    outcome: str
    """`wrong`, `refused`, `accepted`, `crashed`, `timed out` or `garbled`."""
    expect: Literal["ok"] | tuple[str, ...] | None = None
    """The verdict that `plan` must get, where that is known."""
    violations: tuple[Violation, ...] = ()
    calls: tuple[dict[str, Any], ...] = ()
    """The lines of a program's recording."""
    execution: declared.Trial | None = None
    """How they are held to the graph, if they are an adapter's."""

    @property
    def trial(self) -> Trial:
        trial = Trial(**{field: getattr(self, field) for field in Trial.__struct_fields__})
        if self.own:
            return replace(trial, graph=without_own(self.graph, self.own), own=None, plan=None, receipt=None)
        return trial


class TryInstead(Exception):
    """The reference broke down while a trial was being made. This other trial shows that by itself."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


def trial_of(target: str, problem: Problem, **more: Any) -> Trial:
    return Trial(target=target, graph=problem.graph, topology=problem.topology, options=problem.options, **more)


def failed(trial: Trial, outcome: str, why: str, **evidence: Any) -> Failure:
    return Failure(**asdict(trial) | evidence, outcome=outcome, why=why)


def save_failure(failure: Failure, folder: Path, source: str) -> Path:
    """Write `failure` under a name taken from its content, so that it never replaces a different one."""
    name = f"failure-{failure.target}-{sha256(encode(failure)).hexdigest()[:8]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot be made: {error.strerror}", source=str(folder)) from None
    path = folder / f"{name}.json"
    write_file(path, msgspec.json.format(encode(replace(failure, name=name, source=source)), indent=1) + b"\n")
    return path
