"""The recorded calls of an adapter that executes graphs.

A device that outlives a request carries layouts and semaphores into the next, and its calls cannot be judged without
those that made them. So each execution is judged with all the calls before it, less their labels and names. To keep
that short, the adapter is started again now and then. One that destroys its device after each request never needs it.
"""

from collections.abc import Mapping
from typing import Protocol

from syncproof_fuzz.implementation import Execution, Garbled
from syncproof_model.calls import Call

_MOST_CALLS = 3000
"""By then, judging the same calls again has cost about as much as starting an engine does."""
_OF_AN_INSTANCE = ("vkCreateInstance", "vkEnumerate", "vkGetPhysicalDevice")
_NAMING = ("DebugUtilsLabel", "DebugUtilsObjectName", "DebugMarker")


class Recorder(Protocol):
    """For one start of an adapter."""

    @property
    def environment(self) -> Mapping[str, str]: ...

    def take(self) -> Mapping[str, list[Call]]:
        """The calls since it was last asked, by process."""

    def close(self) -> None: ...


class History:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._earlier: dict[str, list[Call]] = {}
        self._start_up = 0
        """As many calls as the first request brought. A new process would make them again."""

    def execution(self) -> Execution:
        """The calls since the last request, after those that they may rest on."""
        new = self.recorder.take()
        submitting = [name for name, calls in new.items() if any("vkQueueSubmit" in call.name for call in calls)]
        if len(submitting) > 1:
            raise Garbled(f"{len(submitting)} of its processes submitted work for one request; only one may")
        chosen = submitting[0] if submitting else max(new, key=lambda name: len(new[name]), default="")
        found = Execution(self._earlier.get(chosen, []), new.get(chosen, []))
        self._start_up = self._start_up or len(found.own)
        for name, calls in new.items():
            self._earlier[name] = _lasting(self._earlier.get(name, []) + calls)
        return found

    @property
    def is_long(self) -> bool:
        return sum(map(len, self._earlier.values())) > _MOST_CALLS + self._start_up

    @property
    def has_a_device(self) -> bool:
        return any(call.name == "vkCreateDevice" for calls in self._earlier.values() for call in calls)


def _lasting(calls: list[Call]) -> list[Call]:
    made = sum(call.name == "vkCreateDevice" and call.result == "VK_SUCCESS" for call in calls)
    if made == sum(call.name == "vkDestroyDevice" for call in calls):
        return [call for call in calls if call.name.startswith(_OF_AN_INSTANCE)]
    return [call for call in calls if not any(word in call.name for word in _NAMING)]
