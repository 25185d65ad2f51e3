"""Runs a plan on Vulkan, in the orders most likely to break it."""

import contextlib
import itertools
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from syncproof.runtime import SchedulerError
from syncproof.vulkan.api import VulkanError, lib
from syncproof.vulkan.device import Device
from syncproof_conformance.replay.alarms import describe, is_false_alarm
from syncproof_conformance.replay.audit import Audit, Tap
from syncproof_conformance.replay.errors import NotRunnable, blamed_on
from syncproof_conformance.replay.execution import Execution, Job, Schedule
from syncproof_conformance.replay.kit import Kit
from syncproof_conformance.replay.outcome import Outcome
from syncproof_conformance.replay.subjects import planned_layouts
from syncproof_conformance.testdevice import TestDevice, Traits, following, starving
from syncproof_model.documents import (
    HOST_QUEUE,
    Graph,
    InvalidInput,
    Plan,
    ResolvedGraph,
    Topology,
    resolve_graph,
    resolve_plan,
)
from syncproof_model.documents.plan import barriers_in
from syncproof_model.fast import check

LAVAPIPE = "lavapipe"
_OPEN_DEVICES = 8
# A plan that breaks a rule of these groups has no execution, or is not valid Vulkan: a driver may hang or crash on it.
_NOT_SUBMITTED = {"timeline", "plan", "queue", "barrier"}


class Replayer:
    """Keeps devices and their pipelines between runs. `device` is `lavapipe`, for the test device, or names a GPU.

    `traits` are the test device's. With a `tap`, the calls of each run are recorded and judged too.
    """

    def __init__(self, device: str | None = None, traits: Traits | None = None, tap: Tap | None = None) -> None:
        self._audit = tap and Audit(tap)
        self._choice, self._traits = device or LAVAPIPE, traits
        self._kits: OrderedDict[Topology, Kit] = OrderedDict()
        self._numbers = itertools.count(1)  # never repeats, so what an earlier run left in memory cannot pass for right

    def run(
        self,
        document: Graph,
        plan: Plan,
        frames: int = 1,
        seed: int = 0,
        *,
        witness: Sequence[tuple[int, int]] = (),
        thorough: bool = True,
        timestamps: bool = False,
    ) -> Outcome:
        """On the test device the plan runs once for each queue, starving it, or only once if not `thorough`.

        A plan without `repeat` describes one frame, so each of its `frames` starts afresh, with new resources.
        With a `witness`, pairs of frame and packet, it runs once and in that order. Raises `NotRunnable`.
        """
        graph = resolve_graph(document)
        plan = resolve_plan(graph, plan)
        frames, fresh_starts = (frames, 1) if plan.repeat else (1, frames)
        violations = check(graph, plan).violations
        kit = self._kit(Topology(plan.queues))
        device, outcome = kit.device, Outcome(kit.device.adapter.name, violations)
        if any(violation.group in _NOT_SUBMITTED for violation in violations):
            return outcome
        schedules = [_witnessed(device, plan, witness)] if witness else list(_hostile(device, graph, plan, seed))
        job = Job(document, graph, plan, frames, plan_is_right=not violations, timestamps=timestamps)
        with contextlib.suppress(NotRunnable) if violations else contextlib.nullcontext():  # a wrong plan fails anyway
            with blamed_on("The plan"):
                _require_support(device, graph, plan)
            for schedule in (schedules if thorough else [schedules[seed % len(schedules)]]) * fresh_starts:
                outcome = self._execute(kit, job, schedule, outcome)
                if outcome.wrong_data or outcome.breakdown:
                    break
        return outcome

    def topology(self) -> Topology:
        """The queues that a chosen GPU has of its own."""
        with Device(None, self._choice) as device:
            return device.topology

    def close(self) -> None:
        while self._kits:
            self._kits.popitem()[1].device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _execute(self, kit: Kit, job: Job, schedule: Schedule, so_far: Outcome) -> Outcome:
        if self._audit:
            self._audit.skip()
        try:
            with self._guarded(kit), Execution(kit, job, schedule, self._numbers) as execution:
                receipt, timings = execution.run()
        except InvalidInput as error:  # the documents are valid, so the scheduler has found them beyond this device
            raise NotRunnable(f"The plan cannot be run on {so_far.device}: {error}.") from error
        except (SchedulerError, VulkanError) as error:
            return replace(so_far, executions=so_far.executions + 1, breakdown=str(error) or repr(error))
        faults = self._audit and self._audit.faults(execution.promised(receipt), plan_is_right=job.plan_is_right)
        said = kit.device.take_messages()
        heard = [message for message in said if not is_false_alarm(message, job.graph, job.plan, job.plan_is_right)]
        return replace(
            so_far,
            executions=so_far.executions + 1,
            comparisons=execution.director.comparisons,
            wrong_data=tuple(execution.wrong_data),
            messages=so_far.messages or tuple(dict.fromkeys(describe(message, job.graph) for message in heard)),
            wrong_calls=so_far.wrong_calls or tuple(faults or ()),
            false_alarms=len(said) - len(heard),
            stand_ins=tuple(execution.director.stand_ins),
            receipt=receipt,
            timings=timings,
        )

    @contextlib.contextmanager
    def _guarded(self, kit: Kit) -> Iterator[None]:
        """An execution that ends early leaves nothing to the next: no message, and no device that may be lost."""
        try:
            yield
        except NotRunnable:
            kit.device.take_messages()
            raise
        except BaseException:
            self._kits.pop(kit.device.topology).device.close()
            raise

    def _kit(self, topology: Topology) -> Kit:
        if topology not in self._kits:
            if len(self._kits) == _OPEN_DEVICES:
                self._kits.popitem(last=False)[1].device.close()
            with self._audit.tap.listening() if self._audit else contextlib.nullcontext():
                self._kits[topology] = Kit(
                    TestDevice(topology, traits=self._traits)
                    if self._choice == LAVAPIPE
                    else Device(topology, self._choice)
                )
        self._kits.move_to_end(topology)
        return self._kits[topology]


def _hostile(device: Device, graph: ResolvedGraph, plan: Plan, seed: int) -> Iterator[Schedule]:
    if not isinstance(device, TestDevice):
        yield Schedule("the GPU chose the order")
        return
    used = {packet.queue for packets in plan.packet_lists().values() for packet in packets}
    used |= {completion.queue for completion in graph.completions.values()}
    for victim in [queue.id for queue in plan.queues if queue.id in used] or [plan.queues[0].id]:
        yield _starved(device, victim, seed)


def _starved(device: TestDevice, victim: str, seed: int) -> Schedule:
    return Schedule(f"queue {victim!r} ran as late as it could", lambda *_: device.set_order(starving(victim, seed)))


def _witnessed(device: Device, plan: Plan, witness: Sequence[tuple[int, int]]) -> Schedule:
    if not isinstance(device, TestDevice):
        raise InvalidInput("only the test device can follow a witness: a GPU picks its own order")
    for frame, packet in witness:
        if frame < 0 or not 0 <= packet < len(plan.frame(frame)):
            raise InvalidInput(f"the witness names packet {packet} of frame {frame}, which this plan does not have")

    def begin(outside: list[str], frames: range) -> None:
        queues = (plan.frame(frame)[packet].queue for frame, packet in witness if frame in frames)
        device.set_order(following([*outside, *(queue for queue in queues if queue != HOST_QUEUE)]))

    return Schedule("packets ran in the witness's order", begin)


def _require_support(device: Device, graph: ResolvedGraph, plan: Plan) -> None:
    packets = [packet for packets in plan.packet_lists().values() for packet in packets]
    stages = {stage for entry in barriers_in(packets) for stage in (*entry.src_stages, *entry.dst_stages)}
    for packet in packets:
        stages.update(*(wait.stages for wait in packet.waits), packet.signal.stages if packet.signal else ())
        stages.update(*(operation.stages for operation in (*packet.acquires, *packet.presents)))
    layouts = set().union(*planned_layouts(graph, plan).values())
    lacking = [f"the stage {stage}" for stage in sorted(stages) if not device.supports_stage(stage)]
    lacking += [f"the layout {layout}" for layout in sorted(layouts) if not _has_layout(device, layout)]
    lacking += [name for name in plan.features if name in ("maintenance8", "maintenance9")]
    if lacking:
        raise NotRunnable(f"{device.adapter.name} is not set up for {', '.join(lacking)}")


def _has_layout(device: Device, layout: str) -> bool:
    if layout == "PRESENT_SRC":
        return "VK_KHR_swapchain" in device.features
    return layout != "PREINITIALIZED" and hasattr(lib, f"VK_IMAGE_LAYOUT_{layout}")  # an extension's has a suffix
