"""Small Vulkan programs whose masks are unknown, and what the lowering and the z3 engine make of them.

The calls name stand-in masks, each different from the others. In the trace, each stand-in is replaced by unknowns. A
*probe* is a command that marks a place, where a theorem may then put any access.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..calls import Call
from ..recordings import InMemory
from ..recordings.lowering import lower
from ..recordings.modes import mode
from ..recordings.steps import Notes
from ..recordings.values import Args
from ..recordings.wording import CallWords
from ..smt.logic import Candidates, Term, all_of, any_of, both, implies, text
from ..smt.problem import Problem
from ..smt.solver import Solver
from ..tables.stages import NO_STAGE
from ..trace import ops, scopes
from ..trace.scopes import Scope
from .symbols import Model

STAGES = "VERTEX_SHADER", "FRAGMENT_SHADER", "COMPUTE_SHADER"
READ, WRITE = "SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE"

_STAND_INS = (
    "VERTEX_SHADER",
    "TESSELLATION_CONTROL_SHADER",
    "TESSELLATION_EVALUATION_SHADER",
    "GEOMETRY_SHADER",
    "EARLY_FRAGMENT_TESTS",
    "FRAGMENT_SHADER",
    "COMPUTE_SHADER",
)
_PROBED = 1 << 30
"""The number of the resource that probes touch."""


class Masks(NamedTuple):
    """Those of one dependency: as a call spells them, and the unknown scopes that they stand for."""

    fields: Args
    first: Scope
    second: Scope


class Access(NamedTuple):
    """At a probe; or, with no stage, a transition that the program has by itself."""

    place: str
    stage: str = NO_STAGE
    writes: bool = True


class Program:
    """A device with three queues."""

    def __init__(self, m: Model) -> None:
        self._m, self._calls, self._handles, self._stand_ins = m, list[Call](), count(1), iter(_STAND_INS)
        self._unknown: dict[frozenset[Any], frozenset[Any]] = {}
        self._probes: dict[int, str] = {}
        self._device = self._buffer = 0
        self._device = self.create("Device", {"pQueueCreateInfos": [{"queueFamilyIndex": 0}]}, physicalDevice=0)
        self.queues = [next(self._handles) for _ in range(3)]
        for index, queue in enumerate(self.queues):
            self.call("GetDeviceQueue", queueFamilyIndex=0, queueIndex=index, pQueue=queue)
        self._pool = self.create("CommandPool", {"queueFamilyIndex": 0})
        self._filled = self.create("Buffer", {"size": 4, "sharingMode": "VK_SHARING_MODE_EXCLUSIVE"})
        self._begin()

    def call(self, name: str, **arguments: Any) -> None:
        self._calls.append(Call(len(self._calls), f"vk{name}", 0, "VK_SUCCESS", {"device": self._device, **arguments}))

    def create(self, kind: str, info: Args, output: str = "", **arguments: Any) -> int:
        handle = next(self._handles)
        self.call(f"Create{kind}", pCreateInfo=info, **arguments, **{output or f"p{kind}": handle})
        return handle

    def record(self, name: str, **arguments: Any) -> None:
        self.call(f"Cmd{name}", commandBuffer=self._buffer, **arguments)

    def probe(self, place: str, *, in_pass: bool = False) -> None:
        self._probes[len(self._calls)] = place
        if in_pass:
            cleared = {"colorAttachment": 0, "aspectMask": "VK_IMAGE_ASPECT_COLOR_BIT"}
            self.record("ClearAttachments", pAttachments=[cleared], pRects=[{"baseArrayLayer": 0, "layerCount": 1}])
        else:
            self.record("FillBuffer", dstBuffer=self._filled, dstOffset=0, size=4)

    def barrier(self) -> Masks:
        masks = self.masks()
        self.record("PipelineBarrier2", pDependencyInfo={"dependencyFlags": 0, "pMemoryBarriers": [masks.fields]})
        return masks

    def submit(self, queue: int, fence: int = 0, **semaphores: Args) -> None:
        """All that has been recorded since the last submission. `semaphores` has a `Wait`, a `Signal` or both."""
        infos = {f"p{kind}SemaphoreInfos": [info] for kind, info in semaphores.items()}
        batch = {"pCommandBufferInfos": [{"commandBuffer": self._buffer}], **infos}
        self.call("QueueSubmit2", queue=self.queues[queue], pSubmits=[batch], fence=fence)
        self._begin()

    def masks(self, *, of_semaphore: bool = False) -> Masks:
        """Any that Vulkan can spell. A semaphore has no access masks, and takes every access of its stages."""
        stage = next(self._stand_ins)
        if of_semaphore:
            known = scopes.signalled((stage,)), scopes.awaited((stage,))
        else:
            known = scopes.source((stage,), ("MEMORY_WRITE",)), scopes.destination((stage,), ("MEMORY_READ",))
        unknown = [self._any_scope(of_semaphore) for _ in known]
        for old, new in zip(known, unknown, strict=True):
            self._unknown |= {old.stages: new.stages, old.kinds: new.kinds}
        fields = dict.fromkeys(("srcStageMask", "dstStageMask"), f"VK_PIPELINE_STAGE_2_{stage}_BIT")
        accesses = {"srcAccessMask": "VK_ACCESS_2_MEMORY_WRITE_BIT", "dstAccessMask": "VK_ACCESS_2_MEMORY_READ_BIT"}
        return Masks(fields | accesses, *unknown)

    def lowered(self, *transitions: str) -> "Lowered":
        """`transitions` are names for the program's own, in their order."""
        trace = list(lower(iter(self._calls), InMemory(), Notes(lambda _: None), lambda _: None))
        places: dict[str, int] = {}
        unnamed = iter(transitions)
        for position, op in enumerate(trace):
            self._put_unknowns(op)
            if isinstance(op, ops.Work) and op.step.index in self._probes:
                places[self._probes[op.step.index]] = position
            elif _is_transition(op):
                places[next(unnamed)] = position
        return Lowered(trace, places)

    def _begin(self) -> None:
        self._buffer = next(self._handles)
        info = {"commandPool": self._pool, "level": "VK_COMMAND_BUFFER_LEVEL_PRIMARY"}
        self.call("AllocateCommandBuffers", pAllocateInfo=info, pCommandBuffers=[self._buffer])

    def _any_scope(self, all_accesses: bool) -> Scope:
        m = self._m
        stages = {stage: m.flag() for stage in (*STAGES, NO_STAGE)}
        m.solver.require(implies(stages[NO_STAGE], all_of(stages.values())))  # only "all commands" has it
        kinds = {(s, access): both(stages[s], all_accesses or m.flag()) for s in STAGES for access in (READ, WRITE)}
        return Scope(Candidates(stages), Candidates(kinds))

    def _put_unknowns(self, op: ops.Op) -> None:
        def unknown(scope: Scope) -> Scope:
            return Scope(*(self._unknown.get(part, part) for part in (scope.stages, scope.kinds)))

        match op:
            case ops.Open() | ops.Close():
                op.scope = unknown(op.scope)
            case ops.Mark():
                op.first, op.second = op.first and unknown(op.first), unknown(op.second)
            case ops.Barrier():
                op.entries = tuple(
                    (replace(effect, first=unknown(effect.first), second=unknown(effect.second)), resource, spans)
                    for effect, resource, spans in op.entries
                )


class Lowered(NamedTuple):
    trace: list[ops.Op]
    places: dict[str, int]
    """The position of each probe and transition."""

    def has_hazard(self, first: Access, second: Access) -> Term:
        """Whether the engine finds a fault, if these are the only accesses to one cell."""
        trace = self.trace[:]
        for position, op in enumerate(trace):
            accesses = [access for access in (first, second) if self.places[access.place] == position]
            if isinstance(op, ops.Work):
                trace[position] = replace(op, uses=_uses(accesses))
            elif isinstance(op, ops.Barrier) and _is_transition(op):
                cell = (0, 1) if accesses else (2 + position, 3 + position)
                trace[position] = replace(op, entries=tuple((effect, _PROBED, (cell,)) for effect, _, _ in op.entries))
        moments = _Moments()
        problem = Problem(moments, [ops.Create(_PROBED, ((0, 3 + len(trace)),)), *trace], CallWords())
        return moments.some(any_of(problem.terms()))


def _uses(accesses: Sequence[Access]) -> tuple[ops.Use, ...]:
    """Each comes with a read of another cell in the last stage, so that chains may pass through that stage too."""
    uses = [ops.Use(_PROBED, ((0, 1),), mode(each.stage, WRITE if each.writes else READ)) for each in accesses]
    return (*uses, *(ops.Use(_PROBED, ((1, 2),), mode(stage, READ)) for stage in STAGES if accesses))


def _is_transition(op: ops.Op) -> bool:
    return isinstance(op, ops.Barrier) and any(effect.action for effect, _, _ in op.entries)


class _Moments(Solver):
    """Keeps the engine's variables and constraints, to be bound by a quantifier."""

    def __init__(self) -> None:
        super().__init__(float("inf"))
        self._variables: list[str] = []
        self._constraints: list[Term] = []
        self._definitions: list[str] = []

    def declare(self, stem: str, sort: str = "Bool", arguments: str = "") -> str:
        self._variables.append(f"{stem}.{len(self._variables)}")
        return self._variables[-1]

    def require(self, term: Term) -> None:
        self._constraints.append(term)

    def _abbreviate(self, stem: str, relation: str, term: Term) -> Term:
        """A definition in place of a variable, since each variable under the quantifier costs z3 dearly."""
        if isinstance(term, bool):
            return term
        name = f"{stem}.let.{len(self._definitions)}"
        self._definitions.append(f"(let (({name} {term})) ")
        return name

    def some(self, term: Term) -> Term:
        variables = " ".join(f"({name} Bool)" for name in self._variables)
        body = "".join(self._definitions) + text(both(*self._constraints, term)) + ")" * len(self._definitions)
        return f"(exists ({variables}) {body})"
