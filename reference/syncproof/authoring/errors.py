"""The library's own errors. A call at the wrong time is the runtime's `Refused`, and a bad value `InvalidInput`."""

from collections.abc import Sequence

from syncproof.vulkan.instance import Message
from syncproof.vulkan.names import constant
from syncproof_model.documents import InvalidInput, Unavailable, Verdict


class TaskError(InvalidInput):
    """A task's declaration is wrong, or its callback did what the task had not declared."""

    def __init__(self, task: str, cause: str) -> None:
        super().__init__(f"task {task!r}: {cause}")
        self.task = task


class VerificationError(RuntimeError):
    """The checker refused a plan or a receipt. That is a fault of syncproof's compiler or runtime, not of the graph."""

    def __init__(self, what: str, verdict: Verdict) -> None:
        lines = (f"\n  {violation.rule}: {violation.message}" for violation in verdict.violations)
        super().__init__(f"the checker refuses {what}:{''.join(lines)}")
        self.verdict = verdict


class ValidationError(RuntimeError):
    """The Khronos layer has objected to something."""

    def __init__(self, messages: Sequence[Message]) -> None:
        super().__init__("the validation layer says:" + "".join(f"\n  {message}" for message in messages))
        self.messages = messages


def enumerant(kind: str, name: str) -> int:
    """A user's choice among Vulkan's short names, such as `enumerant("FILTER", "LINEAR")`."""
    try:
        return constant(kind, name)
    except Unavailable:
        raise InvalidInput(
            f"{name!r} is not a {kind.lower().replace('_', ' ')}: there is no VK_{kind}_{name}"
        ) from None


class in_task:
    """Name `task` in any exception. An `InvalidInput` becomes a `TaskError`, and any other gets a note."""

    def __init__(self, task: str) -> None:
        self._task = task

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, InvalidInput) and not isinstance(error, TaskError):
            raise TaskError(self._task, str(error)).with_traceback(error.__traceback__) from None
        note = f"in task {self._task!r}"
        if error and not isinstance(error, TaskError) and note not in getattr(error, "__notes__", ()):
            error.add_note(note)
