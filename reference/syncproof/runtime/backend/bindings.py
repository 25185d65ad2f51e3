"""Which native object stands for each resource in a frame. Swapping one patches the barriers that name it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import msgspec

from syncproof.runtime.backend import BarrierCall
from syncproof_model.documents import Barrier, InvalidInput, ResolvedGraph, Resource


class SwapchainImage(msgspec.Struct, frozen=True):
    """An acquired image, the binary semaphore that its acquire signals, and the one that its present waits for."""

    image: Any
    acquired: Any = None
    rendered: Any = None


def copy_in(bound: Any, frame: int, previous: bool) -> Any:
    """The native object of a binding. The two copies of a double-buffered resource change roles every frame."""
    if isinstance(bound, tuple):
        return bound[(frame + previous) % 2]
    return bound.image if isinstance(bound, SwapchainImage) else bound


class Bindings:
    def __init__(self, graph: ResolvedGraph) -> None:
        self.current: Mapping[str, Any] = {}
        """Replaced, never changed, so that a frame in flight can keep its own."""
        self._resources = {resource.id: resource for resource in graph.resources if resource.kind != "domain"}
        self._sites: dict[str, list[tuple[BarrierCall, int, bool]]] = defaultdict(list)
        self._alternating = [r.id for r in self._resources.values() if r.lifetime == "double_buffered"]
        self._required = {r.id for r in self._resources.values() if r.lifetime == "swapchain"}
        self._unpatched = set(self._resources)
        self._swapped: dict[str, None] = {}

    def identity(self, frame: int) -> Hashable:
        """Equal for frames in which every resource is the same object."""
        swapped = tuple(
            copy_in(self.current.get(name), frame, older) for name in self._swapped for older in (False, True)
        )
        return swapped, bool(self._alternating) and frame % 2

    def watch(self, call: BarrierCall, barriers: tuple[Barrier, ...]) -> None:
        for entry, barrier in enumerate(barriers):
            if barrier.resource in self._resources:
                self._sites[barrier.resource].append((call, entry, barrier.previous))

    def bind(self, given: Mapping[str, Any], frame: int) -> None:
        if self._unpatched or given != self.current:
            self._replace(dict(given))
        for name in (*self._unpatched, *self._alternating):
            for call, entry, previous in self._sites.get(name, ()):
                call.bind(entry, copy_in(self.current[name], frame, previous))
        self._unpatched.clear()

    def _replace(self, given: dict[str, Any]) -> None:
        if given.keys() != self.current.keys() or self._unpatched:
            if unknown := given.keys() - self._resources.keys():
                raise InvalidInput(f"the graph has no buffer or image {min(unknown)!r} to bind")
            if missing := (self._required | self._sites.keys()) - given.keys():
                raise InvalidInput(f"nothing is bound to the resource {min(missing)!r}")
        changed = [name for name, bound in given.items() if bound is not self.current.get(name)]
        for name in changed:
            _require_form(self._resources[name], given[name])
        self._unpatched.update(changed)
        self._swapped.update(dict.fromkeys(changed) if self.current else {})
        self.current = given


def _require_form(resource: Resource, bound: object) -> None:
    is_pair = isinstance(bound, tuple) and len(bound) == 2 and bound[0] is not bound[1]
    if not is_pair if resource.lifetime == "double_buffered" else isinstance(bound, tuple):
        raise InvalidInput(
            f"{resource.id!r} is {resource.lifetime}: bind two objects to double-buffered resources only"
        )
    if isinstance(bound, SwapchainImage) != (resource.lifetime == "swapchain"):
        raise InvalidInput(f"{resource.id!r} is {resource.lifetime}: a SwapchainImage goes with a swapchain resource")
