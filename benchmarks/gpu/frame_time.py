"""The time of a frame on one queue, and on three with each way of placing its tasks."""

import contextlib
import statistics
import time

import syncproof as sp

from .frame import LOADS, SLOTS, SMOKE_LOAD, Load, Scene, are_equal
from .settings import Settings, print_header, print_row

_ROUNDS, _FRAMES = 21, 40
_PLACEMENTS = {
    "Default": {"pinned": False},
    "`crossing_cost=0`": {"pinned": False, "crossing_cost": 0},
    "Pinned": {"pinned": True},
}


def measure_frame_time(settings: Settings) -> bool:
    loads = {"smoke": SMOKE_LOAD} if settings.smoke else LOADS
    rounds, frames = (1, SLOTS) if settings.smoke else (_ROUNDS, _FRAMES)
    print("Speed-ups over one queue: the median of the rounds, and for the default also that of all frames together.\n")
    print_header("Frame", "One queue, ms", *_PLACEMENTS, "Default, all frames", "Default, queues", "Same data")
    agreed = [_compare(settings, name, load, rounds, frames) for name, load in loads.items()]
    return all(agreed)


def _compare(settings: Settings, name: str, load: Load, rounds: int, frames: int) -> bool:
    """The graphs take turns, so that a drifting clock speed favours none."""
    with settings.gpu("discrete", checked=True) as gpu:
        scene = Scene(gpu, load)
        expected = scene.result_of(scene.graph())
    with contextlib.ExitStack() as stack:
        scenes = [Scene(stack.enter_context(settings.gpu("single")), load)]
        scenes += [Scene(stack.enter_context(settings.gpu("discrete")), load) for _ in _PLACEMENTS]
        ways = [{"pinned": False}, *_PLACEMENTS.values()]
        graphs = [scene.graph(**way).complete() for scene, way in zip(scenes, ways, strict=True)]
        alone, *placed = zip(*[[frame_time(graph, frames) for graph in graphs] for _ in range(rounds)], strict=True)
        same = all(are_equal(scene.result_of(graph), expected) for scene, graph in zip(scenes, graphs, strict=True))
        queues = len({packet.queue for packet in graphs[1].plan.frame(1)})
    speed_ups = [statistics.median(one / own for one, own in zip(alone, times, strict=True)) for times in placed]
    figures = 1000 * statistics.median(alone), *speed_ups, sum(alone) / sum(placed[0])
    print_row(name, *(f"{figure:.2f}" for figure in figures), queues, "yes" if same else "NO")
    return same


def frame_time(graph: sp.TaskGraph, frames: int) -> float:
    """In seconds on the host's clock, from the first submission until the device is idle."""
    start = time.perf_counter()
    for _ in range(frames):
        graph.execute()
    graph.context.wait_idle()
    return (time.perf_counter() - start) / frames
