"""From a plan's waits to timeline values, frame after frame.

A plan's signal values start again in each frame, and several programs share the scheduler's timelines. So each accepted
packet simply takes its queue's next value, and a planned wait is traced to the packet that meets it.

Which waits reach the driver is decided anew in a program's opening frames, and is then the same in every frame. Say a
packet waits for the frame before. Frame 0 has no such wait. Frame 1 waits for frame 0, whose packets may differ from
those of later frames. Frame 2 is the first with the usual waits, and from frame 3 on, each also follows a frame that
made the usual waits, and so inherits the same ones.
"""

from collections import defaultdict, deque
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from syncproof.runtime import elision
from syncproof.runtime.elision import BEFORE, Need
from syncproof.runtime.errors import Refused
from syncproof.runtime.packets.steps import Step, Steps
from syncproof.runtime.timelines import Timelines, Token
from syncproof_model.documents import Counts, Coverage, Plan, ResolvedGraph, Wait


class Frame(msgspec.Struct, frozen=True, eq=False):
    """What the driver has accepted of one frame."""

    number: int
    generation: int
    steps: Steps
    values: list[int | None]
    """For each packet, the value that it signals; None if it is not accepted."""
    highest: dict[str, int]
    recovery: bool = False

    @property
    def tokens(self) -> tuple[Token, ...]:
        """The last on each queue. When these are complete, so is the frame."""
        return tuple(Token(queue, value, self.generation) for queue, value in self.highest.items())

    def token_of(self, task: str) -> Token:
        if task not in self.steps.by_task:
            raise Refused(f"task {task!r} is not in frame {self.number}, so it has no token")
        return self.token_at(self.steps.by_task[task].index)

    def token_at(self, packet: int) -> Token:
        if (value := self.values[packet]) is None:
            raise Refused(f"packet {packet} of frame {self.number} was not accepted, so it has no token")
        return Token(self.steps.steps[packet].queue, value, self.generation)


class Decision(msgspec.Struct, frozen=True):
    """Which of a packet's waits reach the driver, and the account of them all."""

    emitted: Sequence[Need]
    counts: Counts


class Waits:
    """The waits of one program. Raises `Unschedulable` if an earlier frame would not signal what is waited for."""

    def __init__(self, graph: ResolvedGraph, plan: Plan, first: Steps, steady: Steps, timelines: Timelines) -> None:
        self._plan, self._timelines = plan, timelines
        self.barriers_suffice = False
        """Whether the plan is right without its packets' waits for their own queues."""
        backward = [w for step in steady.steps for w in step.packet.waits if w.frames_ago and w.value and plan.repeat]
        for wait in backward:
            first.meeting(wait)
            steady.meeting(wait)
        reach = min(max(2, plan.repeat.in_flight if plan.repeat else 0, *(w.frames_ago for w in backward)), 2**62)
        self.history: deque[Frame] = deque(maxlen=reach)
        """The latest whole frames, as far back as anything looks."""
        self.opening = reach + 2
        """The last frame that decides its waits itself. Later frames repeat its decisions."""
        self._joins = any(step.packet.join for step in steady.steps)
        self._settled: dict[Step, Decision] = {}
        self._signalled: dict[str, tuple[Frame, Step]] = {}

        self._outside: dict[str, list[int]] = defaultdict(list)
        for completion in sorted(graph.completions.values(), key=lambda completion: completion.value):
            self._outside[completion.queue].append(completion.value)
        self.inherited = tuple(
            Coverage(queue.id, Wait(other, value, outside=True))
            for queue in plan.queues
            for other, value in list(timelines.coverage[queue.id].items())
            if other in self._outside
        )
        """What earlier graphs had waited for, of the queues whose outside work this one needs."""
        self._coverage: dict[str, elision.Coverage] = defaultdict(dict)
        for entry in self.inherited:
            covered = {(entry.wait.queue, True): (BEFORE, entry.wait.value)}
            self._coverage[entry.queue] = {**self._coverage[entry.queue], **covered}

    def settled(self, frame: Frame) -> bool:
        """Whether the frame decides as all later ones do. What a join finds accepted may depend on threads."""
        return frame.number > self.opening and not self._joins and not frame.recovery

    def decide(self, frame: Frame, step: Step) -> Decision:
        """For a packet whose producers are accepted."""
        if self.settled(frame):
            return self._settled[step]
        needs = [self._need(frame, wait) for wait in step.packet.waits if wait.frames_ago <= frame.number]
        if step.packet.join:
            needs += self._frontier(frame, step.queue)
        emitted, counts = elision.elide(step.queue, needs, self._coverage[step.queue], self.barriers_suffice)
        if frame.recovery:  # it follows all that was accepted, and must not wait for anything else
            own = len(self._plan.recovery[step.index].waits)
            counts = replace(counts, planned=counts.planned + own, merged=counts.merged + own)
        self._settled[step] = Decision(emitted, counts)
        return self._settled[step]

    def recent_values(self, frame: Frame) -> list[list[int | None]]:
        """The values of the packets of `frame` and of those before it, by `frames_ago`."""
        return [frame.values, *[earlier.values for earlier in reversed(self.history)]]

    def accept(self, frame: Frame, step: Step, emitted: Sequence[Need], values: Sequence[int]) -> None:
        """Raise coverage. `values` are those of the packet's own signal and of its emitted waits."""
        if step.packet.signal and not frame.recovery:
            self._signalled[step.queue] = frame, step
        if emitted:
            if not self.settled(frame):
                self._coverage[step.queue] = elision.raised(self._coverage[step.queue], emitted)
            lasting = self._timelines.coverage
            lasting[step.queue] = elision.remembered(lasting[step.queue], emitted, values[1:])

    def beyond_signals(self) -> dict[str, int]:
        """The accepted work that a join on the plan's signals would miss."""
        whole = {queue: frame.values[step.index] for queue, (frame, step) in self._signalled.items() if not step.early}
        return {queue: value for queue, value in self._timelines.accepted.items() if value != whole.get(queue, 0)}

    def _need(self, frame: Frame, wait: Wait) -> Need:
        if wait.outside or not wait.value:
            return elision.for_earlier_work(wait, self._outside.get(wait.queue, ()))
        producer = (self.history[-wait.frames_ago] if wait.frames_ago else frame).steps.meeting(wait)
        return elision.for_signal(wait, frame.number, producer.index, producer.early)

    def _frontier(self, frame: Frame, own: str) -> list[Need]:
        """A join waits for the latest signal that each other queue has accepted."""
        needs = []
        for queue, (source, step) in self._signalled.items():
            if queue != own and (signal := step.packet.signal):
                wait = Wait(queue, signal.value, frames_ago=frame.number - source.number)
                need = elision.for_signal(wait, frame.number, None, step.early)
                needs.append(replace(need, early=False, value=source.token_at(step.index).value))
        return needs
