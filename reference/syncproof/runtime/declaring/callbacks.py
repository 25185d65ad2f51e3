"""The code that goes with a task."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType

from syncproof.runtime.backend import Semaphore
from syncproof.runtime.declaring.recorder import Recorder
from syncproof.runtime.timelines import Token

_DEFERRING = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


@dataclass
class Extras:
    """Semaphores that the scheduler does not own, for one submission. They are never elided, and cover nothing."""

    waits: list[Semaphore] = field(default_factory=list)
    signals: list[Semaphore] = field(default_factory=list)


@dataclass(frozen=True)
class Callbacks:
    """A wrong signature is a `TypeError` here, not in the middle of a frame."""

    record: Callable[[Recorder], object] | None = None
    """May run on any thread, and for a frame that is never submitted. A host task does its work here."""
    accepted: Callable[[Token], object] | None = None
    """The driver has taken the task's packet. No two of these run at once."""
    discarded: Callable[[], object] | None = None
    """The task will not run in this attempt. Not called when an exception ended the attempt."""
    before_submit: Callable[[Extras], object] | None = None
    """Runs just before the task's packet is submitted, while no other is."""
    reusable: bool = False
    """`record` need run only when the bound resources or the frame's `reuse` key are new to it."""

    def __post_init__(self) -> None:
        require_signature(self.record, "record", "recorder")
        require_signature(self.accepted, "accepted", "token")
        require_signature(self.discarded, "discarded")
        require_signature(self.before_submit, "before_submit", "extras")


def require_signature(callback: Callable[..., object] | None, role: str, *parameters: str) -> None:
    if callback is None:
        return
    if type(callback) is FunctionType and not hasattr(callback, "__wrapped__"):  # `inspect` is slow, so these go by
        code = callback.__code__
        if code.co_argcount == len(parameters) and not code.co_kwonlyargcount and not code.co_flags & _DEFERRING:
            return
    wanted = f"a {role} callback is called as {role}({', '.join(parameters)})"
    deferring = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(is_kind(callback) for is_kind in deferring):
        raise TypeError(f"{wanted}, and calling {callback!r} would not run its body")
    try:
        inspect.signature(callback).bind(*parameters)
    except TypeError as error:
        raise TypeError(f"{wanted}, which {callback!r} does not allow: {error}") from None
    except ValueError:
        pass  # some built-in functions publish no signature
