"""What the host waits for, signals and does to images itself."""

from ..calls import Call
from ..trace import ops
from ..trace.scopes import EVERYTHING, NOTHING
from .passes import transition
from .program import Program, lowers, step_of
from .queues import OUTSIDE, Queues
from .signals import Semaphore, Signal
from .steps import Description, Nonsense
from .submissions import submit_signal
from .transfers import Transfer
from .values import each, has, layout


def _learn(queues: Queues, signals: list[Signal], *, all_commands: bool) -> None:
    """One of `signals` has happened."""
    queues.learn(*(signal.open for signal in signals if signal.open))
    if all_commands and len(signals) == 1 and (line := signals[0].line):
        line.finished = max(line.finished, signals[0].position)


@lowers("WaitForFences", "GetFenceStatus")
def _wait_for_fences(program: Program, call: Call) -> None:
    queues = program.part(Queues)
    fences = [queues.fences[handle] for handle in each(call.args, "pFences") or [call.args["fence"]]]
    if call.result != "VK_SUCCESS":
        return
    for group in [[fence] for fence in fences] if call.args.get("waitAll", True) else [fences]:
        if any(fence.is_signalled or (fence.is_shared and not fence.signal) for fence in group):
            continue
        if queues.catch_up(lambda: any(fence.signal and fence.signal.open for fence in group)):  # noqa: B023
            signalled = [fence for fence in group if fence.signal and fence.signal.open]
            _learn(queues, [fence.signal for fence in signalled if fence.signal], all_commands=True)
            signalled[0].is_signalled = len(signalled) == 1
        else:
            program.notes.unchecked[OUTSIDE] += 1


@lowers("ResetFences")
def _reset_fences(program: Program, call: Call) -> None:
    for handle in each(call.args, "pFences"):
        fence = program.part(Queues).fences[handle]
        fence.signal, fence.is_signalled = None, False


@lowers("QueueWaitIdle", "DeviceWaitIdle")
def _wait_idle(program: Program, call: Call) -> None:
    """It covers the waits of presentations, but not the presentation engine's reads."""
    queues, step = program.part(Queues), step_of(call)
    lines = (
        [queues.lines[call.args["queue"]]]
        if "queue" in call.args
        else queues.of_device.get(call.args["device"], {}).values()
    )
    for line in list(lines):
        if line.held:
            queues.catch_up(lambda: not line.held)  # noqa: B023
        if line.started > line.finished and not line.held:
            _learn(queues, [submit_signal(queues, line, step)], all_commands=True)
            for display in line.displays:
                program.out += (ops.Submit(display), passed := ops.Open(step, NOTHING))
                queues.learn(passed)
            line.displays = {}


@lowers("WaitSemaphores", "GetSemaphoreCounterValue")
def _wait_for_timelines(program: Program, call: Call) -> None:
    queues, info = program.part(Queues), call.args.get("pWaitInfo")
    if call.result != "VK_SUCCESS":
        return
    given = (
        zip(each(info, "pSemaphores"), each(info, "pValues"), strict=True)
        if info
        else [(call.args["semaphore"], call.args["pValue"])]
    )
    waits = [(queues.semaphores[handle], value) for handle, value in given]
    for group in [waits] if info and has(info["flags"], "SEMAPHORE_WAIT_ANY_BIT") else [[wait] for wait in waits]:
        _wait_for_any(queues, group)


def _wait_for_any(queues: Queues, waits: list[tuple[Semaphore, int]]) -> None:
    def candidates() -> list[Signal]:
        return [signal for semaphore, value in waits for signal in semaphore.meeting(value) or ()]

    if any(value <= semaphore.known for semaphore, value in waits):
        return
    if not (
        candidates()
        if any(semaphore.is_shared for semaphore, _ in waits)
        else queues.catch_up(lambda: bool(candidates()))
    ):
        queues.program.notes.unchecked[OUTSIDE] += 1
        return
    met = candidates()
    _learn(queues, met, all_commands=all(signal.open and signal.open.scope is EVERYTHING for signal in met))
    if len(waits) == 1:  # a timeline only rises, so its lower signals have happened too
        semaphore, value = waits[0]
        semaphore.known = value
        for signals in semaphore.signals.values():
            latest: dict[object, Signal] = {}
            while signals and signals[0].value <= semaphore.known:
                signal = signals.popleft()
                latest[signal.open and signal.open.scope] = signal
            for signal in latest.values():
                if met != [signal]:
                    _learn(queues, [signal], all_commands=False)


@lowers("SignalSemaphore")
def _signal(program: Program, call: Call) -> None:
    queues, info, step = program.part(Queues), call.args["pSignalInfo"], step_of(call)
    semaphore, signal = queues.promise(step, info["semaphore"], info["value"])
    queues.on_host()
    program.out.append(queues.require_turn(semaphore, step))
    queues.signal(queues.host, semaphore, signal, EVERYTHING)
    queues.release()
    semaphore.known = max(semaphore.known, signal.value)
    semaphore.signals.pop(queues.host, None)


@lowers("CopyMemoryToImage", "CopyImageToMemory", "CopyImageToImage")
def _copy(program: Program, call: Call) -> None:
    """A write need only follow earlier commands. A read needs a barrier to the host too (`vkCopyImageToMemory`)."""
    info, step = next(value for value in call.args.values() if isinstance(value, dict)), step_of(call)

    def complain(about: Description) -> None:
        program.notes.flaw("call.range", "reaches outside its image", "Keep each region within it.", step, about=about)

    transfer = Transfer("HOST", complain)
    if "srcImage" in info and "dstImage" in info:
        transfer.between_images(program, info)
    else:
        side, verb = ("src", "READ") if "srcImage" in info else ("dst", "WRITE")
        for region in each(info, "pRegions"):
            transfer.image_side(program.images[info[f"{side}Image"]], info[f"{side}ImageLayout"], region, verb)
    program.part(Queues).on_host(ops.Work(step, tuple(use for use in transfer.uses if use.spans)))


@lowers("TransitionImageLayout")
def _transition(program: Program, call: Call) -> None:
    for given in each(call.args, "pTransitions"):
        image, old, new = program.images[given["image"]], layout(given["oldLayout"]), layout(given["newLayout"])
        if (part := image.range(given["subresourceRange"], slices=image.has_slices)) is None:
            raise Nonsense("call.range", "names subresources that its image does not have", "Keep within the image.")
        if old != new:
            entry = transition(old, new), image.number, image.spans(part, slices=image.has_slices)
            program.part(Queues).on_host(ops.Barrier(step_of(call), (entry,)))


@lowers("BuildAccelerationStructuresKHR", "CopyAccelerationStructureKHR", "BuildMicromapsEXT", "CopyMicromapEXT")
@lowers("CopyAccelerationStructureToMemoryKHR", "CopyMemoryToAccelerationStructureKHR")
def _build(program: Program, call: Call) -> None:
    program.notes.unchecked[f"{call.name}, which is not understood"] += 1
