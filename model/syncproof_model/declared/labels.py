"""Which task a stack of debug labels stands for."""

import re
from collections.abc import Iterator

from ..calls import Call
from ..documents import ResolvedGraph
from ..recordings.steps import Labels

_BATCH = re.compile(r"batch \d+")
_NUMBERED = re.compile(r'batch \d+ task \d+ "(.*)"', re.DOTALL)
"""As earlier versions of Daxa have it."""
_MOST_REMEMBERED = 1 << 14


class TaskLabels:
    def __init__(self, graph: ResolvedGraph) -> None:
        self._name = graph.name
        self._tasks = {task.id: index for index, task in enumerate(graph.tasks) if not graph.on_host(index)}
        self._is_our_library = False
        self._known: dict[Labels, tuple[int, int] | None] = {}

    def noting_engine(self, calls: Iterator[Call]) -> Iterator[Call]:
        for call in calls:
            yield call
            if call.name == "vkCreateInstance":
                info = call.args.get("pCreateInfo")
                application = isinstance(info, dict) and info.get("pApplicationInfo")
                self._is_our_library |= isinstance(application, dict) and application.get("pEngineName") == "syncproof"
            elif call.name == "vkCreateDevice":
                break
        yield from calls

    def task_in(self, labels: Labels) -> tuple[int, int] | None:
        """The task, and the depth of its label."""
        if labels not in self._known:
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            self._known[labels] = self._find(labels)
        return self._known[labels]

    def task_begun_by(self, labels: Labels) -> int | None:
        """By the last of them. One that may as well be the graph's own shows nothing until a command stands in it."""
        found = self.task_in(labels)
        return found[0] if found and found[1] == len(labels) - 1 and labels != (self._name,) else None

    def _find(self, labels: Labels) -> tuple[int, int] | None:
        if self._is_our_library and len(labels) > 1 and _BATCH.fullmatch(labels[1]):
            is_ours = len(labels) > 2 and self._name in ("", labels[0]) and labels[2] in self._tasks
            return (self._tasks[labels[2]], 2) if is_ours else None
        names = (label if label in self._tasks else _plain(label) for label in labels)
        found = [(self._tasks[name], depth) for depth, name in enumerate(names) if name in self._tasks]
        return found[len(found) > 1 and labels[found[0][1]] == self._name] if found else None


def _plain(label: str) -> str:
    return numbered[1] if (numbered := _NUMBERED.fullmatch(label)) else label
