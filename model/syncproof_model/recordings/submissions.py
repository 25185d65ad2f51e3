"""Queues and what is submitted to them."""

from collections import Counter
from typing import NamedTuple

from ..calls import Call
from ..trace import ops
from ..trace.scopes import EVERYTHING, Scope, awaited, signalled
from .commands import CommandBuffer, CommandBuffers, Execution, Late
from .program import Program, lowers, step_of
from .queues import Queues
from .signals import Batch, Fence, Line, Semaphore, Signal
from .steps import Description, Given, Labels, Run, Step, Unseen
from .values import Args, chained, each, number, stages

Operation = tuple[int, int, Scope]
"""A semaphore, a value and a scope."""


class Recorded(NamedTuple):
    """A command buffer as it was submitted."""

    ops: list[ops.Op | Late]
    has_late: bool
    labels: Labels
    closed: int
    unseen: Unseen
    transfers: list[tuple[ops.Entry, Step]]


@lowers("GetDeviceQueue", "GetDeviceQueue2")
def _get_queue(program: Program, call: Call) -> None:
    queues, info = program.part(Queues), call.args.get("pQueueInfo", call.args)
    family, index = info["queueFamilyIndex"], info["queueIndex"]
    line = Line(ops.Queue(f"queue {index} of family {family}", next(program.numbers), family))
    known = queues.of_device.setdefault(call.args["device"], {})
    queues.lines[call.args["pQueue"]] = known.setdefault((family, index, number(info.get("flags"))), line)


@lowers("DestroyDevice")
def _destroy_device(program: Program, call: Call) -> None:
    program.part(Queues).of_device.pop(call.args["device"], None)


@lowers("CreateSemaphore")
def _create_semaphore(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    kind = chained(info, "SEMAPHORE_TYPE_CREATE_INFO")
    is_timeline = "TIMELINE" in kind.get("semaphoreType", "")
    about, value = (
        Description("semaphore", "timeline" if is_timeline else "binary", step_of(call)),
        kind.get("initialValue", 0),
    )
    program.part(Queues).semaphores[call.args["pSemaphore"]] = Semaphore(about, is_timeline, False, value, value)


@lowers("CreateFence")
def _create_fence(program: Program, call: Call) -> None:
    program.part(Queues).fences[call.args["pFence"]] = Fence(
        is_signalled=bool(number(call.args["pCreateInfo"]["flags"]))
    )


@lowers("ImportSemaphoreFdKHR", "ImportSemaphoreWin32HandleKHR", "ImportSemaphoreZirconHandleFUCHSIA")
@lowers("GetSemaphoreFdKHR", "GetSemaphoreWin32HandleKHR", "GetSemaphoreZirconHandleFUCHSIA")
@lowers("ImportFenceFdKHR", "ImportFenceWin32HandleKHR", "GetFenceFdKHR", "GetFenceWin32HandleKHR")
def _share(program: Program, call: Call) -> None:
    queues, info = program.part(Queues), next(value for value in call.args.values() if isinstance(value, dict))
    shared = queues.semaphores[info["semaphore"]] if "semaphore" in info else queues.fences[info["fence"]]
    shared.is_shared = True
    program.notes.unchecked["a semaphore or fence that is shared with another API or process"] += 1


@lowers("DestroySemaphore", "DestroyFence", "DestroyEvent")
def _destroy(program: Program, call: Call) -> None:
    queues = program.part(Queues)
    queues.semaphores.pop(call.args.get("semaphore", 0), None)
    queues.fences.pop(call.args.get("fence", 0), None)
    queues.events.pop(call.args.get("event", 0), None)


@lowers("QueueBeginDebugUtilsLabelEXT", "QueueEndDebugUtilsLabelEXT")
def _label(program: Program, call: Call) -> None:
    line, info = program.part(Queues).lines[call.args["queue"]], call.args.get("pLabelInfo")
    line.labels = (*line.labels[-63:], str(info["pLabelName"])) if info else line.labels[:-1]
    if info and program.notes.observer:
        program.notes.observer.queue_labelled(line.queue, line.labels)


@lowers("QueueSubmit", "QueueSubmit2", "QueueBindSparse")
def _submit(program: Program, call: Call) -> None:
    queues, step, buffers = program.part(Queues), step_of(call), program.part(CommandBuffers).buffers
    line = queues.lines[call.args["queue"]]
    if "Sparse" in call.name:
        program.notes.unchecked["what sparse resources share memory with"] += 1
    for batch, info in enumerate(each(call.args, "pSubmits") or each(call.args, "pBindInfo")):
        handles = each(info, "pCommandBuffers") or [
            given["commandBuffer"] for given in each(info, "pCommandBufferInfos")
        ]
        recorded = [_take(buffers[handle]) for handle in handles]
        _submit_batch(
            queues,
            line,
            step,
            info,
            batch,
            [] if program.source.restoring else recorded,
        )
    if call.args.get("fence"):
        fence = queues.fences[call.args["fence"]]
        fence.signal, fence.is_signalled = submit_signal(queues, line, step), False


def _take(buffer: CommandBuffer) -> Recorded:
    buffer.has_run = True
    return Recorded(
        finished_ops(buffer), buffer.has_late, buffer.labels, buffer.closed, buffer.unseen, buffer.transfers
    )


def finished_ops(buffer: CommandBuffer) -> list[ops.Op | Late]:
    """Its operations so far. A render pass that it is still in just stops."""
    return [*buffer.ops, ops.Join()] if buffer.track else buffer.ops[:]


def _operations(info: Args, kind: str) -> list[Operation]:
    side = awaited if kind == "Wait" else signalled
    if f"p{kind}SemaphoreInfos" in info:
        return [
            (e["semaphore"], e["value"], side(stages(e["stageMask"]))) for e in each(info, f"p{kind}SemaphoreInfos")
        ]
    values = dict(enumerate(each(chained(info, "TIMELINE_SEMAPHORE_SUBMIT_INFO"), f"p{kind}SemaphoreValues")))
    masks = each(info, f"p{kind}DstStageMask")
    handles = enumerate(each(info, f"p{kind}Semaphores"))
    return [(handle, values.get(n, 0), side(stages(masks[n])) if masks else EVERYTHING) for n, handle in handles]


def _submit_batch(queues: Queues, line: Line, step: Step, info: Args, place: int, buffers: list[Recorded]) -> None:
    awaited = [queues.wait(step, *operation) for operation in _operations(info, "Wait")]
    promised = [(*queues.promise(step, handle, value), scope) for handle, value, scope in _operations(info, "Signal")]
    for position, wait in enumerate(awaited):
        wait.given = Given(step, info, position, place)
    for position, (_, signal, _) in enumerate(promised):
        signal.given = Given(step, info, position, place)
    for semaphore, count in Counter(signal[0] for signal in promised).items() if len(promised) > 1 else ():
        if count > 1 and semaphore.is_timeline:
            text, fix = "signals a timeline twice in one batch, in no order", "Keep only the greatest value."
            queues.program.notes.flaw("semaphore.not-rising", text, fix, step, about=semaphore.about)
    out = queues.program.out

    def run(line: Line, batch: Batch) -> None:
        _begin(queues, line, batch)
        for buffer in buffers:
            out.append(ops.Submit(line.queue, Run(step, line.labels, queues.unseen, queues.unseen + buffer.unseen)))
            out.extend(executed(buffer.ops, Execution(line.queue)) if buffer.has_late else buffer.ops)  # type: ignore[arg-type]
            line.labels = (*line.labels[: max(len(line.labels) - buffer.closed, 0)], *buffer.labels)[-64:]
            queues.unseen += buffer.unseen
            for entry, barrier in buffer.transfers:
                if release := queues.turns.note(*entry, (step.index, step.name)):
                    text = f"has an acquire whose release is submitted only later, by call {release[0]}"
                    queues.program.notes.flaw("ownership.early", text, "Submit the release first.", barrier, step)
        for semaphore, signal, scope in promised:
            out.append(queues.require_turn(semaphore, step))
            queues.signal(line.queue, semaphore, signal, scope, line)

    queues.submit(line, Batch(step, awaited, queues.host_point(), run))


def executed(recorded: list[ops.Op | Late], execution: Execution) -> list[ops.Op]:
    return [each for op in recorded for each in (op(execution) if callable(op) else (op,))]


def submit_signal(queues: Queues, line: Line, step: Step) -> Signal:
    """That of a fence, or of waiting for the queue to be idle."""
    signal = Signal(step, line=line)

    def run(line: Line, batch: Batch) -> None:
        _begin(queues, line, batch)
        signal.open, signal.position = ops.Open(step, EVERYTHING), line.started
        queues.program.out.append(signal.open)

    queues.submit(line, Batch(step, [], None, run))
    return signal


def _begin(queues: Queues, line: Line, batch: Batch) -> None:
    queues.begin(line.queue, batch, Run(batch.step))
    if batch.host and batch.host is not line.host:
        line.host = batch.host
        queues.program.out.append(ops.Close(None, (batch.host,), EVERYTHING))
