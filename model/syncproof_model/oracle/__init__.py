"""The oracle: it judges a tiny trace by running every execution of it, on a machine with explicit caches.

It is written to be checked by eye against Vulkan's synchronization chapter, and its cost is exponential. Both engines
are held to it, and it shares no reasoning with either.

| Module | Question |
| --- | --- |
| `operations` | What operations does the trace hold, and which memory do they access? |
| `order` | Which operation must happen before which? |
| `caches` | What does an operation do to the caches, and does it find the data that it should? |
| `contents` | Does it find the layout, the owner and the contents that it needs? |
"""

from ..trace.ops import Trace
from .caches import Caches, after, data_race
from .contents import first_misuse
from .operations import Operation, OutOfScope, operations_of
from .order import happens_before

__all__ = ["OutOfScope", "objection"]


def objection(trace: Trace) -> str | None:
    """What goes wrong in some execution, or None if the trace is right."""
    operations = operations_of(trace)
    return _race_in_some_execution(operations) or first_misuse(operations)


def _race_in_some_execution(operations: list[Operation]) -> str | None:
    """At each step, any operation may run whose dependencies are met. Executions that meet again go on as one."""
    before = {later: {each for each in operations if happens_before(each, later)} for later in operations}
    accesses = [access for operation in operations for access in operation.accesses]

    def may_run(operation: Operation, done: frozenset[Operation]) -> bool:
        is_signalled = not operation.any_of or not done.isdisjoint(operation.any_of)
        return operation not in done and before[operation] <= done and is_signalled

    machines = {Caches()}
    for _ in operations:
        following = set()
        for caches in machines:
            for operation in operations:
                if may_run(operation, caches.done):
                    if race := data_race(operation, caches, accesses):
                        return race
                    following.add(after(operation, caches, accesses))
        machines = following
    assert machines, "the order of the trace is one execution"
    return None
