"""One process's calls as a trace."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import replace

from ..calls import Call
from ..documents import InvalidInput
from ..tables.api import API
from ..trace import ops
from ..trace.scopes import NOTHING

# Each of these registers the functions that lower its calls.
from . import barriers, binding, devices, draws, events, host, objects, passes, structures, swapchains  # noqa: F401
from .commands import COMMANDS, Command, CommandBuffer, CommandBuffers, Execution
from .program import CALLS, Program, Source, step_of
from .queues import Queues
from .resources import Number
from .stencils import set_stencil_test
from .steps import Nonsense, Notes, Run
from .submissions import executed, finished_ops
from .values import Args

_MALFORMED = (
    KeyError,
    TypeError,
    ValueError,
    IndexError,
    AttributeError,
    OverflowError,
    StopIteration,
    ZeroDivisionError,
)
_QUEUED_ANYWAY = ("OUT_OF_DATE", "SURFACE_LOST", "FULL_SCREEN_EXCLUSIVE")
_SIGNALLING = ("vkQueueSubmit", "vkQueuePresent", "vkQueueBindSparse", "vkSignalSemaphore", "vkAcquireNextImage")
_ONLY_TO_NARROW = (binding.push_constants, set_stencil_test)
_LOOK_AHEAD = 4096
"""Calls. Another thread's call that has had its effect but has not returned is looked for this far."""


class Lowering:
    def __init__(
        self, calls: Iterator[Call], source: Source, notes: Notes, on_alone: Callable[[list[ops.Op]], None]
    ) -> None:
        """`on_alone` takes a trace of its own for each command buffer that is never submitted."""
        self._calls, self._on_alone = calls, on_alone
        self._program = Program(source, notes)
        self._buffers = self._program.part(CommandBuffers)
        self._buffers.lower, self._buffers.on_unused = self._record, self._judge_alone
        self._program.part(Queues).catch_up = self._catch_up
        self._commands: dict[str, Command | None] = {}
        self._ahead: deque[Call] = deque()
        self._busy: list[int] = []
        """The threads whose calls are being lowered."""
        self._devices_ended = False

    def trace(self) -> Iterator[ops.Op]:
        out, ahead, commands, buffers = self._program.out, self._ahead, self._commands, self._buffers.buffers
        for call in self._calls:
            # Nearly all calls are commands that have been seen before, and many set state which nothing here reads.
            if (command := commands.get(call.name, _not_understood)) is None:
                continue
            if (
                command is not _not_understood
                and type(handle := call.args.get("commandBuffer")) is int
                and (buffer := buffers.get(handle))
                and not buffer.is_secondary
            ):
                buffer.call = call
                try:
                    command(buffer, call.args)
                except (Nonsense, *_MALFORMED) as error:
                    _complain(buffer, error)
                continue
            self._lower(call)
            while ahead:
                self._lower(ahead.popleft())
            if out:
                yield from out
                out.clear()
        self._program.part(Queues).finish(is_whole=self._devices_ended)
        yield from out
        for buffer in buffers.values():
            self._buffers.reset(buffer)

    def _lower(self, call: Call) -> None:
        name = call.name
        try:
            if name in self._commands or name.startswith("vkCmd"):
                buffer = self._buffers.buffers[call.args["commandBuffer"]]
                if buffer.is_secondary:
                    buffer.calls.append(call)
                else:
                    self._record(buffer, call)
            elif (lower := CALLS.get(API.aliases.get(name, name))) and _had_effect(call):
                self._devices_ended = name == "vkDestroyDevice" or (
                    self._devices_ended and name.startswith("vkDestroy")
                )
                self._busy.append(call.thread)
                try:
                    lower(self._program, call)
                finally:
                    self._busy.pop()
        except Nonsense as nonsense:
            self._program.notes.flaw(nonsense.rule, nonsense.text, nonsense.fix, step_of(call))
        except InvalidInput:
            raise
        except _MALFORMED as error:
            raise _malformed(call, error) from error

    def _record(self, buffer: CommandBuffer, call: Call) -> None:
        if call.name not in self._commands:
            name = API.aliases.get(call.name, call.name)
            self._commands[call.name] = COMMANDS.get(name) or (
                _not_understood if API.touch_memory.get(name, True) else None
            )
            if self._commands[call.name] in _ONLY_TO_NARROW and not self._program.notes.narrowed:
                self._commands[call.name] = None
        if command := self._commands[call.name]:
            buffer.call = call
            try:
                command(buffer, call.args)
            except (Nonsense, *_MALFORMED) as error:
                _complain(buffer, error)

    def _catch_up(self, done: Callable[[], bool]) -> bool:
        """A call is written down when it returns, so a wait may stand before the submission that ended it."""
        if done():
            return True
        self._ahead.extend(islice(self._calls, max(_LOOK_AHEAD - len(self._ahead), 0)))
        in_progress = {call.thread: call for call in reversed(self._ahead)}
        for call in sorted(in_progress.values(), key=lambda call: call.index):
            if (
                call.thread not in self._busy
                and call.name.startswith(_SIGNALLING)
                and any(c is call for c in self._ahead)
            ):
                self._ahead.remove(call)
                self._lower(call)
                if done():
                    return True
        return False

    def _judge_alone(self, buffer: CommandBuffer) -> None:
        """Its resources may be in any state as it starts."""
        if self._program.source.restoring:
            return
        for call in buffer.calls[:]:
            self._record(buffer, call)
        queue, start = ops.Queue("its queue"), ops.Open(None, NOTHING)
        body = executed(finished_ops(buffer), Execution(queue, start, {}))
        used = {use.resource for op in body if isinstance(op, ops.Work) for use in _uses(op)}
        used |= {resource for op in body if isinstance(op, ops.Barrier) for _, resource, _ in op.entries}
        numbers = sorted(number for number in used if isinstance(number, Number))
        trace: list[ops.Op] = [
            replace(n.created, exclusive=False, starts=(ops.Start(n.created.whole),)) for n in numbers
        ]
        trace += [number.place for number in numbers if number.place]
        body = [
            replace(op, entries=tuple(map(_without_transfer, op.entries))) if isinstance(op, ops.Barrier) else op
            for op in body
        ]
        self._on_alone([*trace, ops.Submit(queue, Run(None, unseen_after=buffer.unseen)), start, *body])


Lower = Callable[[Iterator[Call], Source, Notes, Callable[[list[ops.Op]], None]], Iterator[ops.Op]]


def lower(
    calls: Iterator[Call], source: Source, notes: Notes, on_alone: Callable[[list[ops.Op]], None]
) -> Iterator[ops.Op]:
    return Lowering(calls, source, notes, on_alone).trace()


def _uses(op: ops.Work) -> list[ops.Use]:
    return [*op.uses, *(use for table in op.tables for use in table.uses)]


def _without_transfer(entry: ops.Entry) -> ops.Entry:
    """The other half is in another command buffer."""
    effect, resource, spans = entry
    if effect.families:
        effect = replace(effect, action="transition", families=None, old_layout=None)
    return effect, resource, spans


def _had_effect(call: Call) -> bool:
    if not (isinstance(call.result, str) and call.result.startswith("VK_ERROR")):
        return True
    return call.name == "vkQueuePresentKHR" and any(error in call.result for error in _QUEUED_ANYWAY)


def _complain(buffer: CommandBuffer, error: Exception) -> None:
    if isinstance(error, Nonsense):
        buffer.flaw(error.rule, error.text, error.fix)
    else:
        raise error if isinstance(error, InvalidInput) else _malformed(buffer.call, error) from error.__cause__


def _not_understood(buffer: CommandBuffer, _: Args) -> None:
    buffer.miss(f"{buffer.call.name:.100}, which is not understood")


def _malformed(call: Call, error: Exception) -> InvalidInput:
    cause = (
        f"lacks the argument {error}"
        if isinstance(error, KeyError)
        else f"has an argument that makes no sense ({error})"
    )
    return InvalidInput(f"{call.name:.100} {cause:.200}", f"call {call.index}")
