"""Events. A set fixes the first scope of the waits for it, and sets, resets and waits can race with each other."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..calls import Call
from ..trace import ops
from ..trace.scopes import EVERYTHING, NOTHING, Scope, scope, source
from .barriers import entries_of, entries_of_version_1
from .commands import CommandBuffer, Execution, records
from .program import Program, lowers, step_of
from .queues import Queues
from .signals import Event
from .steps import Description, Misuse, Nonsense, Step
from .values import Args, each, has, number, stages

_ORDER = "Put an execution dependency between the two, such as a barrier on all commands."


@lowers("CreateEvent")
def _create(program: Program, call: Call) -> None:
    program.part(Queues).events[call.args["pEvent"]] = Event(Description("event", "", step_of(call)))


def _state(event: Event, execution: Execution) -> Event:
    """A command buffer that is judged alone finds each event set or not, as it needs."""
    if execution.events is None:
        return event
    return execution.events.setdefault(event, Event(event.about, setting=NotImplemented))  # type: ignore[no-any-return]


def _change(event: Event, step: Step, first: Scope, *, sets: bool) -> ops.Mark:
    """Two resets need no order."""
    is_harmless = not sets and event.was_reset is not None
    misuse = Misuse(event.about, f"can {'set' if sets else 'reset'} the event before", _ORDER)
    mark = ops.Mark(step, () if is_harmless else tuple(event.marks.values()), "event.race", misuse, first)
    event.marks = (event.marks if is_harmless else {}) | {event.queue: mark}
    event.was_reset = None if sets else step
    if not sets:
        event.is_set, event.open, event.setting = False, None, None
    return mark


@records("SetEvent", "SetEvent2")
def _set(buffer: CommandBuffer, args: Args) -> None:
    given, step = buffer.program.part(Queues).events[args["event"]], buffer.step()
    setting: Any
    if info := args.get("pDependencyInfo"):
        entries = entries_of(buffer, info)
        first = scope(frozenset[str]().union(*(effect.first.stages for effect, _, _ in entries)), frozenset())
        setting = _setting(info, entries)
    else:
        first, setting = source(stages(args["stageMask"])), number(args["stageMask"])

    def at_submission(execution: Execution) -> Iterator[ops.Op]:
        event = _state(given, execution)
        yield _change(event, step, first, sets=True)
        if not event.is_set:  # otherwise it has no effect
            event.is_set, event.open, event.queue, event.setting = True, ops.Open(step, first), execution.queue, setting
            yield event.open

    _outside_passes(buffer)
    buffer.add_late(at_submission)


@records("ResetEvent", "ResetEvent2")
def _reset(buffer: CommandBuffer, args: Args) -> None:
    event, step, first = (
        buffer.program.part(Queues).events[args["event"]],
        buffer.step(),
        source(stages(args["stageMask"])),
    )
    _outside_passes(buffer)
    buffer.add_late(lambda execution: [_change(_state(event, execution), step, first, sets=False)])


def _outside_passes(buffer: CommandBuffer) -> None:
    if buffer.instance:
        raise Nonsense("call.order", "is within a render pass", "Move it out of the pass.")


@records("WaitEvents", "WaitEvents2")
def _wait(buffer: CommandBuffer, args: Args) -> None:
    events = [buffer.program.part(Queues).events[handle] for handle in each(args, "pEvents")]
    if buffer.instance:
        buffer.instance.has_barriers = True
    if "pDependencyInfos" in args:
        for event, info in zip(events, each(args, "pDependencyInfos"), strict=True):
            entries = entries_of(buffer, info)
            _wait_for(buffer, [event], entries, _setting(info, entries))
    else:
        _wait_for(buffer, events, entries_of_version_1(buffer, args), number(args["srcStageMask"]))


def _wait_for(buffer: CommandBuffer, events: list[Event], entries: tuple[ops.Entry, ...], setting: Any) -> None:
    step, track, program = buffer.step(), buffer.track, buffer.program
    second = scope(frozenset[str]().union(*(effect.second.stages for effect, _, _ in entries)), frozenset())

    def usable(event: Event, execution: Execution) -> ops.Open | None:
        def flaw(rule: str, text: str, fix: str, earlier: Step | None) -> None:
            program.notes.flaw(rule, text, fix, *([earlier] if earlier else []), step, about=event.about)

        if event.open is None:
            if not (event.is_set or event.setting is NotImplemented or program.source.trimmed):
                flaw("event.never-set", "waits for an event that is not set", "Set it first.", event.was_reset)
        elif event.queue is not execution.queue:
            flaw("event.other-queue", "waits for an event that another queue sets", "Use a semaphore.", event.open.step)
        elif not _agree(event.setting, setting):
            fix = "Give the wait the stage mask or the VkDependencyInfo of the set, in the same version of the command."
            flaw("event.mismatch", "does not agree with the command that set its event", fix, event.open.step)
        else:
            return event.open
        return execution.start if event.setting is NotImplemented else None

    def at_submission(execution: Execution) -> Iterator[ops.Op]:
        states = [_state(event, execution) for event in events]
        opens = tuple(dict.fromkeys(filter(None, (usable(event, execution) for event in states))))
        made = entries
        if isinstance(setting, tuple) and opens:  # the transitions belong to the set, however many wait for it
            if states[0].awaited is opens[0]:
                made = tuple((_without_action(effect), resource, spans) for effect, resource, spans in entries)
            states[0].awaited = opens[0]
        if not opens:
            opens = (ops.Open(step, NOTHING),)
            yield opens[0]
        if entries:
            yield ops.Barrier(step, made, track, opens)
        for event in states:  # what follows a wait follows the set too
            waits = {key: mark for key, mark in event.marks.items() if isinstance(key, tuple)}
            event.marks = waits | {(second, execution.queue): ops.Mark(step, first=NOTHING, second=second, track=track)}
            event.was_reset = None
            yield event.marks[second, execution.queue]

    buffer.add_late(at_submission)


@lru_cache(maxsize=1 << 10)
def _without_action(effect: ops.Effect) -> ops.Effect:
    """The transition has happened by the first wait, so this one only makes it visible."""
    return ops.Effect(effect.first, effect.second)


def _setting(info: Args, entries: tuple[ops.Entry, ...]) -> tuple[object, ...]:
    """All that a set and a wait must have in common."""
    if has(info["dependencyFlags"], "DEPENDENCY_ASYMMETRIC_EVENT_BIT_KHR"):
        return tuple(sorted({stage for effect, _, _ in entries for stage in effect.first.stages}))
    return entries


def _agree(of_set: Any, of_wait: Any) -> bool:
    if isinstance(of_set, int) and isinstance(of_wait, int):
        return source(stages(of_set)).stages <= source(stages(of_wait)).stages
    return isinstance(of_set, tuple) and isinstance(of_wait, tuple) and of_set == of_wait


@lowers("SetEvent", "ResetEvent")
def _change_on_host(program: Program, call: Call) -> None:
    queues, sets = program.part(Queues), call.name == "vkSetEvent"
    event = queues.events[call.args["event"]]
    queues.on_host(_change(event, step_of(call), EVERYTHING, sets=sets))
    event.is_set = sets


@lowers("GetEventStatus")
def _poll(program: Program, call: Call) -> None:
    queues = program.part(Queues)
    event = queues.events[call.args["event"]]
    if (call.result == "VK_EVENT_SET") == event.is_set:  # the last set or reset has happened
        event.marks = {key: mark for key, mark in event.marks.items() if isinstance(key, tuple)}
        if event.open:
            queues.learn(event.open)
