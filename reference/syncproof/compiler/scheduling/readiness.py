"""Which units have all their predecessors placed, and when and where their inputs are finished."""

import msgspec

from .merging import Units


class Inputs(msgspec.Struct, frozen=True, gc=False):
    """What a node follows, as far as it is placed."""

    finish: float = 0
    """When the latest input is finished."""
    queue: int | None = None
    """Where that one runs."""
    finish_elsewhere: float = 0
    """When the latest input from any other queue is finished."""

    def awaited_by(self, queue: int) -> float:
        """When the last input is finished that `queue` does not make itself."""
        return self.finish_elsewhere if queue == self.queue else self.finish

    def joined(self, other: "Inputs") -> "Inputs":
        later, earlier = (other, self) if other.finish >= self.finish else (self, other)
        elsewhere = earlier.finish_elsewhere if earlier.queue == later.queue else earlier.finish
        return later if elsewhere <= later.finish_elsewhere else Inputs(later.finish, later.queue, elsewhere)


class Readiness:
    """A unit is *ready* once it has been admitted and all its predecessors are placed."""

    def __init__(self, units: Units) -> None:
        graph = units.graph
        self._task_count, self._successors = graph.task_count, units.successors()
        self.inputs = [Inputs()] * len(graph.predecessors)
        self._unmet = [len(earlier) for earlier in graph.predecessors]
        for task in range(graph.task_count):
            self._unmet[task] += 1  # until it is admitted
        for node in graph.order:
            if node >= graph.task_count and not graph.predecessors[node]:
                self._pass_on(node, Inputs())

    def admit(self, unit: int) -> bool:
        """Returns whether that makes it ready."""
        self._unmet[unit] -= 1
        return not self._unmet[unit]

    def place(self, unit: int, queue: int, finish: float) -> list[int]:
        """Returns the units that this makes ready."""
        return self._pass_on(unit, Inputs(finish, queue))

    def _pass_on(self, node: int, outputs: Inputs) -> list[int]:
        """An empty node is finished as soon as it has its inputs, and they are its outputs."""
        inputs, unmet = self.inputs, self._unmet
        finished, ready = [(node, outputs)], []
        while finished:
            node, outputs = finished.pop()
            for later in self._successors[node]:
                if outputs.finish >= inputs[later].finish_elsewhere:  # most inputs of a wide read are long finished
                    inputs[later] = inputs[later].joined(outputs)
                unmet[later] -= 1
                if unmet[later]:
                    continue
                if later < self._task_count:
                    ready.append(later)
                else:
                    finished.append((later, inputs[later]))
        return ready
