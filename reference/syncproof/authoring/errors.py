"""The library's own errors. A call at the wrong time is the runtime's `Refused`, and a bad value `InvalidInput`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def in_task(task: str) -> Iterator[None]:
    """Name `task` in any `InvalidInput` that does not name one yet."""
    try:
        yield
    except TaskError:
        raise
    except InvalidInput as error:
        raise TaskError(task, str(error)).with_traceback(error.__traceback__) from None
