"""An implementation that executes a graph makes right calls for it."""

from collections.abc import Iterable
from typing import Any

from syncproof_model import declared
from syncproof_model.calls import Call
from syncproof_model.documents import InvalidInput

from ..census import uses_in
from ..implementation import Executor, Garbled, Wrong
from ..reach import Combination, Reached
from ..trial import Failure, Trial, failed

_UNCHECKED = "unchecked"
"""Heads a combination that names what the verdict on a trial does not cover."""


def judge_execution(trial: Trial, executor: Executor, reached: Reached) -> Failure | None:
    """The second frame shows what one frame leaves to the next, and the third what two copies do."""
    frames = 2 + any(resource.lifetime == "double_buffered" for resource in trial.graph.resources)
    earlier, own = executor.execute(trial.graph, trial.topology, trial.options, frames)
    if trial.graph.tasks and not (earlier or own):
        raise Wrong("the recorder saw no call; the adapter must use Vulkan's loader, and keep its environment")
    lines = tuple(map(_as_line, earlier + own))
    execution = declared.Trial(frames, since=earlier[-1].index + 1 if earlier else 0)
    try:
        verdict = declared.check_declared_calls(trial.graph, lines, trial=execution)
    except InvalidInput as error:
        executor.forget()
        raise Garbled(f"its calls cannot be read: {error}") from None
    uses = uses_in(trial.graph)
    reached.update(("uses", one, other) for one in uses for other in uses if one <= other)
    reached.update((_UNCHECKED, each.reason) for each in verdict.unchecked if verdict.ok)
    if verdict.ok:
        return None
    first = verdict.violations[0]
    evidence = {"violations": verdict.violations, "calls": _as_json(lines), "execution": execution}
    return failed(trial, "wrong", f"{first.rule}: {first.message}", **evidence)


def unchecked_in(reached: Iterable[Combination]) -> tuple[str, ...]:
    return tuple(sorted({str(each[1]) for each in reached if each[0] == _UNCHECKED}))


def _as_line(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "thread": call.thread, "return": call.result, "args": call.args}
    return {"index": call.index, "function": function}


def _as_json(value: Any) -> Any:
    """A reader of JSON takes binary data as a list of numbers."""
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_as_json, value))
    return list(value) if isinstance(value, bytes) else value
